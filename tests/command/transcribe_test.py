#!/usr/bin/env python3
"""Tests the example `transcribe`, whose path is the argument, on a made-up Whisper that names the pitch of a tone."""

import json
import math
import struct
import subprocess
import sys
import tempfile
import unittest
import wave
from pathlib import Path

from writers import INT64, constant, graph_input, graph_output, node, onnx

TRANSCRIBE = sys.argv.pop(1)
LOW, HIGH, TONE, BANNED, END, START, FRENCH, GERMAN, TASK, NO_TIMES = range(10)
LOW_BAND, HIGH_BAND = 11, 54  # the bands of 440 Hz and of 3 kHz


def encoder() -> bytes:
    return onnx(
        graph_input("input_features", [1, 80, 3000]),
        node("ReduceMax", ["input_features"], "peaks", axes=[2]),
        node("Transpose", ["peaks"], "y", perm=[0, 2, 1]),
        graph_output("y"),
    )


def decoder() -> bytes:
    """Each token scores those that may follow it. The loudness of two bands decides between LOW and HIGH."""
    follows = {START: {FRENCH: 9, TONE: 99}, NO_TIMES: {LOW: 9, HIGH: 9, END: 99}, TONE: {END: 9}}
    follows |= {word: {TONE: 9, BANNED: 99, START: 99} for word in (LOW, HIGH)}
    hears = {(LOW_BAND, LOW), (HIGH_BAND, HIGH)}
    return onnx(
        graph_input("input_ids", [1, "length"], INT64),
        graph_input("encoder_hidden_states", [1, 1, 80]),
        constant("table", [10, 10], [follows.get(a, {}).get(b, 0) for a in range(10) for b in range(10)]),
        constant("ears", [80, 10], [(band, token) in hears for band in range(80) for token in range(10)]),
        node("Gather", ["table", "input_ids"], "scores"),
        node("MatMul", ["encoder_hidden_states", "ears"], "heard"),
        node("Add", ["scores", "heard"], "logits"),
        graph_output("logits"),
    )


def write_tones(path: Path, rate: int, channels: int) -> None:
    """A low tone in the first 30 seconds, and a high one after them."""
    samples = [0] * 31 * rate
    for second, hertz in (1, 440), (30, 3000):
        for i in range(rate):
            samples[second * rate + i] = round(9000 * math.sin(math.tau * hertz * i / rate))
    with wave.open(str(path), "w") as file:
        file.setparams((channels, 2, rate, 0, "NONE", ""))
        file.writeframes(b"".join(struct.pack("<h", sample) * channels for sample in samples))


class Transcribe(unittest.TestCase):
    def test_each_half_minute_gives_a_line(self) -> None:
        config = {
            "decoder_start_token_id": START,
            "lang_to_id": {"<|fr|>": FRENCH, "<|de|>": GERMAN},
            "task_to_id": {"transcribe": TASK},
            "no_timestamps_token_id": NO_TIMES,
            "eos_token_id": END,
            "suppress_tokens": [BANNED],
            "begin_suppress_tokens": [END],
            "max_length": 9,
        }
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            command = [TRANSCRIBE, str(folder), str(folder / "sound.wav")]
            self.assertIn("generation_config.json", subprocess.run(command, capture_output=True, text=True).stderr)

            (folder / "encoder_model.onnx").write_bytes(encoder())
            (folder / "decoder_model_merged.onnx").write_bytes(decoder())
            (folder / "generation_config.json").write_text(json.dumps(config))
            (folder / "preprocessor_config.json").write_text('{"feature_size": 80}')
            (folder / "vocab.json").write_text(json.dumps({"Ġgrave": LOW, "ĠaiguÃ«": HIGH, "Ġ!": TONE}))
            write_tones(folder / "sound.wav", 22050, 2)
            self.assertEqual(subprocess.check_output(command, encoding="utf-8"), "grave !\naiguë !\n")


if __name__ == "__main__":
    unittest.main()
