#!/usr/bin/env python3
"""Tests the example `speak`, whose path is the argument, on a made-up voice."""

import json
import struct
import subprocess
import sys
import tempfile
import unittest
import wave
from pathlib import Path

from writers import INT64, constant, graph_input, graph_output, node, onnx

SPEAK = sys.argv.pop(1)


def voice() -> bytes:
    """Gives one sample for each id that is not zero: that id times the noise scale."""
    return onnx(
        graph_input("input", ["batch_size", "phonemes"], INT64),
        graph_input("input_lengths", ["batch_size"], INT64),
        graph_input("scales", [3]),
        constant("first", [3], [1, 0, 0]),
        node("MatMul", ["scales", "first"], "noise"),
        node("CastLike", ["input", "noise"], "ids"),
        node("Squeeze", ["ids"], "row"),
        node("Compress", ["row", "row"], "spoken"),
        node("Mul", ["spoken", "noise"], "y"),
        graph_output("y"),
    )


class Speak(unittest.TestCase):
    def test_each_clause_is_a_run_with_its_own_shapes(self) -> None:
        description = {
            "audio": {"sample_rate": 8000},
            "espeak": {"voice": "en"},
            "inference": {"noise_scale": 0.1, "length_scale": 1, "noise_w": 1},
            "phoneme_id_map": {"_": [0], "^": [1], "$": [2], "s": [3], "ʃ": [4], ",": [5], "?": [6]},
        }
        with tempfile.TemporaryDirectory() as name:
            model, sound = Path(name) / "voice.onnx", Path(name) / "sound.wav"
            model.write_bytes(voice())
            failed = subprocess.run([SPEAK, model, "So", sound], capture_output=True, text=True)
            self.assertIn("voice.onnx.json", failed.stderr)

            Path(f"{model}.json").write_text(json.dumps(description))
            subprocess.run([SPEAK, model, "So, she sees?", sound], check=True, capture_output=True)
            with wave.open(str(sound)) as file:
                self.assertEqual(file.getframerate(), 8000)
                samples = struct.unpack(f"<{file.getnframes()}h", file.readframes(file.getnframes()))
        self.assertEqual([round(sample / 3276.8) for sample in samples], [1, 3, 5, 2, 1, 4, 3, 6, 2])


if __name__ == "__main__":
    unittest.main()
