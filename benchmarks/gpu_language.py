#!/usr/bin/env python3
"""Race `nnrt generate` against PyTorch on one NVIDIA card: the time of a token with 512 others in the cache.

PyTorch runs a decoder of the same sizes in fp16, by the method of gpu_race.py, and leaves its logits on the device.
nnrt's time is the median of 64 tokens, and includes fetching the logits and choosing from them. ONNX Runtime reads
the tokens that nnrt chose, and a row counts only if it finds each of them the likeliest, or within 1% of that.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import subprocess
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import decoder_models
import gpu_race
import numpy as np
import onnxruntime
import torch
from decoder_models import BLOCK, SHAPES
from networks import CACHED

NEW_TOKENS = 64
TOLERANCE = 0.01
CASES = ["SmolLM2-135M:16", "SmolLM2-135M:4", "Llama-3.2-1B:4", "Qwen2.5-1.5B:4"]


@dataclass(frozen=True)
class Case:
    shape: str
    bits: int
    work: Path

    @property
    def file(self) -> Path:
        return self.work / f"{self.shape}_{self.bits}.onnx"

    @property
    def bytes_per_token(self) -> float:
        """The weights with their scales, and the cache."""
        sizes = SHAPES[self.shape]
        cache = sizes.layers * 2 * sizes.cached_heads * CACHED * sizes.depth
        return sizes.weights() * (self.bits / 8 + (4 / BLOCK if self.bits == 4 else 0)) + 2 * cache


def generate(nnrt: str, case: Case, prompt: Path) -> dict[str, Any]:
    options = ["--backend=opencl", "--precision=fp16", f"--input={prompt}", f"--max-new-tokens={NEW_TOKENS}", "--json"]
    report: dict[str, Any] = json.loads(subprocess.check_output([nnrt, "generate", str(case.file), *options]))
    return report


def shortfall(case: Case, prompt: Path, chosen: list[int]) -> float:
    """The most by which the logit of a chosen token falls short of the best one, as a share of that."""
    session = onnxruntime.InferenceSession(case.file)
    tokens = np.append(np.load(prompt), chosen[:-1])[None]
    empty = np.zeros((1, SHAPES[case.shape].cached_heads, 0, SHAPES[case.shape].depth), np.float32)
    inputs = {port.name: empty for port in session.get_inputs()}
    inputs |= {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}
    logits = session.run(["logits"], inputs)[0][0, -len(chosen) :]
    return float(np.max(1 - logits[np.arange(len(chosen)), chosen] / logits.max(1)))


def copy_bytes_per_ms() -> float:
    """What the card reads and writes as it copies a gigabyte."""
    source = torch.empty(1 << 30, dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    return 2 * source.numel() / gpu_race.median_ms(lambda: target.copy_(source))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("nnrt", help="the nnrt command")
    parser.add_argument("cases", nargs="*", default=CASES, metavar="SHAPE:BITS", help=", ".join(SHAPES) + "; 16 or 4")
    parser.add_argument("--work", type=Path, default=Path("build/language"), help="where the models are kept")
    args = parser.parse_intermixed_args()

    cases = [Case(shape, int(bits), args.work) for shape, bits in (case.split(":") for case in args.cases)]
    cells = {case.shape: gpu_race.Cell(case.shape, 1, "fp16", args.work) for case in cases}
    for cell in cells.values():
        cell.folder.mkdir(parents=True, exist_ok=True)
    prompt = args.work / "prompt.npy"
    np.save(prompt, np.random.default_rng(0).integers(100, 20000, (1, CACHED)))

    spawn = multiprocessing.get_context("spawn")
    peers = {shape: ProcessPoolExecutor(1, spawn) for shape in cells}
    with ProcessPoolExecutor(mp_context=spawn) as pool:
        compiling = [peers[shape].submit(gpu_race.prepare_peer, cell) for shape, cell in cells.items()]
        for job in [pool.submit(decoder_models.write, SHAPES[case.shape], case.bits == 4, case.file) for case in cases]:
            job.result()
    errors = [shortfall(case, prompt, generate(args.nnrt, case, prompt)["tokens"]) for case in cases]
    for job in compiling:
        job.result()

    bandwidth = copy_bytes_per_ms()
    print(f"{torch.cuda.get_device_name()}, which copies {bandwidth / 1e6:.0f} GB/s; PyTorch {torch.__version__}\n")
    print("| sizes of | bits | PyTorch, ms | nnrt, ms | ratio | MB read | share of the copy rate | the prompt, ms |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for case, error in zip(cases, errors, strict=True):
        theirs = peers[case.shape].submit(gpu_race.measure_peer).result()
        report = generate(args.nnrt, case, prompt)
        ours = report["ms_per_token"]
        ratio = f"{theirs.milliseconds / ours:.2f}" if error <= TOLERANCE else f"WRONG by {error:.3f}"
        print(
            f"| {case.shape} | {case.bits} | {theirs.milliseconds:.3f} ({theirs.how}) | {ours:.3f} | {ratio} | "
            f"{case.bytes_per_token / 1e6:.0f} | {case.bytes_per_token / ours / bandwidth:.0%} | "
            f"{report['prefill_ms']:.0f} |",
            flush=True,
        )
    for peer in peers.values():
        peer.shutdown()


if __name__ == "__main__":
    main()
