#!/usr/bin/env python3
"""Races nnrt against ONNX Runtime on the CPU, on Whisper tiny and a clip of 30 seconds.

    whisper.py build/tools/nnrt FOLDER/whisper

export_language_models.sh writes that folder. A side's time is its encoder's and its decoder's, without loading either.
The peer runs the two decoder files that have no branch. Each side keeps the best of the rounds.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

PROMPT = np.array([[50258, 50259, 50359, 50363]])  # start, English, transcribe, no times
END = 50257
Result = tuple[float, float, list[int]]  # the encoder's and the decoder's milliseconds, and the tokens


def on_nnrt(nnrt: Path, folder: Path, threads: int) -> Result:
    def call(*words: Any) -> Any:
        return subprocess.check_output([nnrt, *map(str, words), "--backend", "cpu", "--threads", str(threads)])

    encoder = [folder / "encoder_model.onnx", "--input", folder / "features.npy"]
    with tempfile.TemporaryDirectory() as scratch:
        np.save(f"{scratch}/prompt.npy", PROMPT)
        call("run", *encoder, "--output-dir", scratch)
        inputs = ["--input", f"{scratch}/prompt.npy", "--input", f"encoder_hidden_states={scratch}/output_0.npy"]
        limits = ["--max-new-tokens", 444, "--end-token", END]
        decoded = json.loads(call("generate", folder / "decoder_model_merged.onnx", *inputs, *limits, "--json"))
    encoder_ms = json.loads(call("bench", *encoder, "--runs", 1, "--json"))["median_ms"]
    return encoder_ms, decoded["prefill_ms"] + decoded["ms_per_token"] * (len(decoded["tokens"]) - 1), decoded["tokens"]


def on_peer(folder: Path, threads: int) -> Result:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    encoder, first, later = (
        ort.InferenceSession(folder / f"{name}_model.onnx", options)
        for name in ("encoder", "decoder", "decoder_with_past")
    )
    features = {"input_features": np.load(folder / "features.npy")}
    encoder.run(None, features)
    marks = [time.perf_counter()]
    values = {"input_ids": PROMPT, "encoder_hidden_states": encoder.run(None, features)[0]}
    marks.append(time.perf_counter())
    tokens: list[int] = []
    while END not in tokens and len(tokens) < 444:
        session = later if tokens else first
        logits, *present = session.run(None, {port.name: values[port.name] for port in session.get_inputs()})
        names = [port.name.replace("present", "past_key_values") for port in session.get_outputs()[1:]]
        tokens.append(int(logits[0, -1].argmax()))
        values |= dict(zip(names, present, strict=True), input_ids=np.array([tokens[-1:]]))
        values["cache_position"] = np.array([PROMPT.size + len(tokens) - 1])
        marks.append(time.perf_counter())
    encoder_ms, prefill_ms, *rest = (np.diff(marks) * 1000).tolist()
    return encoder_ms, prefill_ms + float(np.median(rest)) * len(rest), tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("nnrt", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print("| threads | encoder, ms | decoder, ms | both | tokens |\n|---|---|---|---|---|")
    for threads in 1, 2:
        rounds = [(on_nnrt(args.nnrt, args.folder, threads), on_peer(args.folder, threads)) for _ in range(args.rounds)]
        ours, theirs = (min(side, key=lambda one: one[0] + one[1]) for side in zip(*rounds, strict=True))
        ratio = (theirs[0] + theirs[1]) / (ours[0] + ours[1])
        tokens = f"{len(ours[2])}, {'the same' if ours[2] == theirs[2] else 'not the same'}"
        times = " | ".join(f"{ours[i]:.0f} / {theirs[i]:.0f}" for i in (0, 1))
        print(f"| {threads} | {times} | {ratio:.2f} | {tokens} |")


if __name__ == "__main__":
    main()
