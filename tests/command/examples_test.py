#!/usr/bin/env python3
"""Tests of the example applications, on tiny models. The arguments are faces, voice, pipeline and serve."""

import itertools
import struct
import subprocess
import sys
import tempfile
import unittest
import wave
from pathlib import Path

import tiny_models
from writers import npy, ppm

FACES, VOICE, PIPELINE, SERVE = (Path(sys.argv.pop(1)).resolve() for _ in range(4))


class Examples(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def file(self, name: str, contents: bytes) -> str:
        (self.folder / name).write_bytes(contents)
        return name

    def sound(self, rate: int, channels: int, samples: list[float]) -> str:
        with wave.open(str(self.folder / "sound.wav"), "wb") as sound:
            sound.setparams((channels, 2, rate, 0, "NONE", ""))
            sound.writeframes(b"".join(struct.pack("<h", int(sample * 32767)) * channels for sample in samples))
        return "sound.wav"

    def lines(self, program: Path, *words: str, status: int = 0) -> list[str]:
        done = subprocess.run([program, *words], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        return (done.stderr if status else done.stdout).splitlines()

    def test_faces_keeps_the_best_of_overlapping_boxes_and_draws_it(self) -> None:
        model = self.file("faces.onnx", tiny_models.face_detector())
        photo = self.file("photo.ppm", ppm(16, [(223, 255, 239)] * 16 * 16))
        found = ["100%: from (2, 4) to (8, 14)", "88%: from (10, 8) to (15, 15)"]
        self.assertEqual(self.lines(FACES, model, photo, "framed.png"), found)
        # The two frames cover 56 and 40 of the 256 pixels in pure green, which leaves only the green box.
        self.assertEqual(self.lines(FACES, model, "framed.png", "again.png"), found[:1])
        dark = self.file("dark.ppm", ppm(16, [(0, 0, 0)] * 16 * 16))
        self.assertEqual(self.lines(FACES, model, dark, "none.png"), [])
        self.assertIn("'absent.png'", self.lines(FACES, model, "absent.png", "none.png", status=1)[0])

    def test_voice_carries_its_state_from_piece_to_piece(self) -> None:
        model = self.file("voice.onnx", tiny_models.voice_detector())
        for rate, channels in ((16000, 1), (8000, 2)):
            piece = rate * 32 // 1000
            samples = [0.0] * 12 * piece
            samples[2 * piece] = 0.9  # heard in its piece, and as an echo in the next
            samples[7 * piece - 1] = 0.9  # the next piece begins with it too
            samples[11 * piece] = 0.9  # the file ends first
            spans = [(0.064, 0.128), (0.192, 0.288), (0.352, 0.384)]
            self.assertEqual(
                self.lines(VOICE, model, self.sound(rate, channels, samples)),
                [f"speech from {start:.3f} s to {end:.3f} s" for start, end in spans],
            )
        self.assertIn("8000 or 16000", self.lines(VOICE, model, self.sound(44100, 1, [0]), status=1)[0])

    def test_pipeline_keeps_its_frames_apart(self) -> None:
        models = self.file("first.onnx", tiny_models.enhancer()), self.file("second.onnx", tiny_models.classifier())
        rows = [2, 0, 3, 1, 1, 2, 0]
        frames = [
            self.file(f"{i}.npy", npy([1, 1, 4, 4], [(i + 1) * (pixel // 4 == row) for pixel in range(16)]))
            for i, row in enumerate(rows)
        ]
        self.assertEqual(
            self.lines(PIPELINE, *models, *frames),
            [f"{i}.npy: class {row}, with {4 * (i + 1) ** 2:.2f}" for i, row in enumerate(rows)],
        )
        odd = self.file("odd.npy", npy([1, 1, 2, 2], [0] * 4))
        self.assertIn("of one shape", self.lines(PIPELINE, *models, frames[0], odd, status=1)[0])

    def test_serve_reads_lines_of_many_widths(self) -> None:
        colours = {"-": (255, 0, 0), "a": (0, 255, 0), "b": (0, 0, 255)}
        lines = [("ab-bba-a" * 3)[start : start + length] for start in range(3) for length in range(1, 17)]
        side = 8
        pictures = [
            self.file(f"{i}.ppm", ppm(side * len(line), [colours[c] for c in line for _ in range(side)] * side))
            for i, line in enumerate(lines)
        ]
        texts = ["".join(c for c, _ in itertools.groupby(line) if c != "-") for line in lines]
        self.assertEqual(self.lines(SERVE, "ab", *pictures), texts)
        self.assertIn("'absent.ppm'", self.lines(SERVE, "ab", *pictures[:3], "absent.ppm", status=1)[0])


if __name__ == "__main__":
    unittest.main()
