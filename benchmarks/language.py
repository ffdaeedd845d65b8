#!/usr/bin/env python3
"""Races `nnrt generate` against ONNX Runtime and llama.cpp on the CPU, on SmolLM2-135M in each exported form.

    language.py build/tools/nnrt FOLDER [--llama-bench PROGRAM]

FOLDER holds what export_language_models.sh writes. Each side runs in a process of its own, they take turns, and each
cell keeps the best of the rounds. ONNX Runtime's cache is bound to its outputs, so Python copies nothing.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMS = ("fp32", "int8", "q4", "qdq", "builder_fp32", "builder_int4")
NEW_TOKENS = 64
CACHE_BYTES_PER_TOKEN = 30 * 2 * 3 * 64 * 4  # layers, keys and values, heads, depth, fp32
Report = dict[str, Any]


class Peer:
    """A decoder on ONNX Runtime. Where GroupQueryAttention allows it, past and present share their memory."""

    def __init__(self, model: Path, threads: int, context: int) -> None:
        import onnxruntime as ort

        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = ort.InferenceSession(model, options)
        self.names = {port.name for port in self.session.get_inputs()}
        self.shared = "builder" in model.parent.name
        self.length = 0
        empty = np.zeros((1, 3, context if self.shared else 0, 64), np.float32)
        self.cache = {name: ort.OrtValue.ortvalue_from_numpy(empty.copy()) for name in self.names if "past" in name}

    def logits_after(self, tokens: NDArray[Any]) -> NDArray[Any]:
        total = self.length + tokens.size
        inputs = {
            "input_ids": tokens.reshape(1, -1),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(self.length, total).reshape(1, -1),
        }
        binding = self.session.io_binding()
        for name in self.names & inputs.keys():
            binding.bind_cpu_input(name, inputs[name])
        binding.bind_output("logits")
        for name, value in self.cache.items():
            binding.bind_ortvalue_input(name, value)
            if self.shared:
                binding.bind_ortvalue_output(name.replace("past_key_values", "present"), value)
            else:
                binding.bind_output(name.replace("past_key_values", "present"))
        self.session.run_with_iobinding(binding)
        logits, *present = binding.get_outputs()
        if not self.shared:
            self.cache = dict(zip(self.cache, present, strict=True))
        self.length = total
        return np.asarray(logits.numpy()[0, -1])


def generate_on_peer(model: Path, prompt: Path, threads: int) -> Report:
    tokens = np.load(prompt)
    peer = Peer(model, threads, tokens.size + NEW_TOKENS)
    chosen: list[int] = []
    marks = [time.perf_counter()]
    while len(chosen) < NEW_TOKENS:
        chosen.append(int(peer.logits_after(np.array(chosen[-1:]) if chosen else tokens).argmax()))
        marks.append(time.perf_counter())
    prefill, *rest = (np.diff(marks) * 1000).tolist()
    return {"tokens": chosen, "prefill_ms": prefill, "ms_per_token": float(np.median(rest))}


def measured(command: list[Any]) -> Report:
    """The JSON that a command prints, and its peak memory."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        assert process.stdout
        report: Report = json.load(process.stdout)
        report["peak_mb"] = os.wait4(process.pid, 0)[2].ru_maxrss * 1024 / 1e6
    return report


def race(args: argparse.Namespace, model: Path, prompt: Path, threads: int) -> tuple[Report, Report]:
    options = ["--backend", "cpu", "--threads", threads, "--max-new-tokens", NEW_TOKENS, "--json"]
    if args.instruction_set:
        options += ["--instruction-set", args.instruction_set]
    commands: list[list[Any]] = [
        [args.nnrt, "generate", model, "--input", prompt, *options],
        [sys.executable, __file__, "--peer", model, prompt, threads],
    ]
    rounds = [[measured(command) for command in commands] for _ in range(args.rounds)]
    ours, theirs = ({key: min(one[key] for one in side) for key in side[0]} for side in zip(*rounds, strict=True))
    return ours, theirs


def llama_ms_per_token(args: argparse.Namespace, threads: int, cached: int) -> float:
    command = [args.llama_bench, "-m", args.folder / "q4_0.gguf", "-t", threads, "-p", 0, "-n", NEW_TOKENS]
    command += ["-d", cached, "-r", args.rounds, "-o", "json"]
    samples = json.loads(subprocess.check_output(list(map(str, command)), stderr=subprocess.DEVNULL))[0]["samples_ns"]
    return float(min(samples)) / NEW_TOKENS / 1e6


def main() -> None:
    if sys.argv[1:2] == ["--peer"]:
        print(json.dumps(generate_on_peer(Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))))
        return
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("nnrt", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--forms", nargs="+", default=FORMS)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--prompts", nargs="+", type=int, default=[256, 2000])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--instruction-set")
    parser.add_argument("--llama-bench", type=Path)
    args = parser.parse_args()

    print("| form | threads | prompt | prompt, ms | a token, ms | peak, MB | allowed, MB | same tokens |")
    print("|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        prompt = Path(scratch, "prompt.npy")
        for form, threads, length in ((f, t, n) for f in args.forms for t in args.threads for n in args.prompts):
            np.save(prompt, np.random.default_rng(0).integers(100, 20000, (1, length)))
            ours, theirs = race(args, args.folder / form / "model.onnx", prompt, threads)
            cells = [
                f"{ours[key]:.{digits}f} / {theirs[key]:.{digits}f} ({theirs[key] / ours[key]:.2f})"
                for key, digits in (("prefill_ms", 0), ("ms_per_token", 2))
            ]
            file_bytes = sum(path.stat().st_size for path in (args.folder / form).glob("model.onnx*"))
            allowed = (1.3 * file_bytes + (length + NEW_TOKENS) * CACHE_BYTES_PER_TOKEN) / 1e6 + 60
            same = int(np.cumprod(np.equal(ours["tokens"], theirs["tokens"])).sum())
            memory = f"{ours['peak_mb']:.0f} / {theirs['peak_mb']:.0f} | {allowed:.0f}"
            print(f"| {form} | {threads} | {length} | {' | '.join(cells)} | {memory} | {same} |", flush=True)
            if args.llama_bench and form == "builder_int4":
                llama = llama_ms_per_token(args, threads, length)
                cell = f"{ours['ms_per_token']:.2f} / {llama:.2f} ({llama / ours['ms_per_token']:.2f})"
                print(f"| the same, against llama.cpp | {threads} | {length} | | {cell} | | | |", flush=True)


if __name__ == "__main__":
    main()
