#!/usr/bin/env python3
"""Tests the C interface: through its example, whose command follows `--`, and through the library NNRT_C_LIBRARY."""

import ctypes as c
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

from tiny_graphs import accumulator, adder, counter

EXAMPLE = sys.argv[sys.argv.index("--") + 1 :]
INVALID_ARGUMENT, LIMIT_EXCEEDED, IO = 1, 4, 6


class WithModels(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        for make in adder, accumulator, counter:
            (self.folder / f"{make.__name__}.onnx").write_bytes(make())


class Example(WithModels):
    def example(self, *words: str) -> str:
        command = [str(Path(word).resolve()) if "/" in word else word for word in EXAMPLE]
        done = subprocess.run([*command, *words], cwd=self.folder, capture_output=True, text=True)
        return done.stdout + (done.stderr if done.returncode else "")

    def test_it_runs_generates_and_reports(self) -> None:
        self.assertEqual(self.example("run", "adder.onnx", "2"), "sum: 0 2 2 4\n")
        self.assertEqual(self.example("generate", "counter.onnx", "0", "2"), "3 0 1 2 3 0 1 2\n")
        self.assertRegex(self.example("run", "absent.onnx", "1"), rf"cannot read 'absent.onnx'.*status {IO}")


class Library(WithModels):
    def call(self, name: str, *arguments: Any) -> tuple[int, str]:
        """The status, and the message if that is a failure. A plain number is a size_t."""
        library = c.CDLL(os.environ["NNRT_C_LIBRARY"])
        library.nnrt_last_error.restype = c.c_char_p
        status = library[f"nnrt_{name}"](*(c.c_size_t(one) if isinstance(one, int) else one for one in arguments))
        return status, library.nnrt_last_error().decode() if status else ""

    def works(self, name: str, *arguments: Any) -> None:
        self.assertEqual(self.call(name, *arguments), (0, ""))

    def refused(self, words: str, name: str, *arguments: Any, status: int = INVALID_ARGUMENT) -> None:
        got, message = self.call(name, *arguments)
        self.assertEqual(got, status)
        self.assertIn(words, message)

    def arguments(self, model: str, *options: str) -> tuple[bytes, Any]:
        return bytes(self.folder / model), (c.c_char_p * (len(options) + 1))(*map(str.encode, options))

    def load(self, kind: str, model: str, *options: str) -> c.c_void_p:
        handle = c.c_void_p()
        self.works(f"{kind}_load", *self.arguments(model, "backend=cpu", *options), c.byref(handle))
        self.addCleanup(c.CDLL(os.environ["NNRT_C_LIBRARY"])[f"nnrt_{kind}_free"], handle)
        return handle

    def test_it_shows_only_its_own_functions(self) -> None:
        listing = subprocess.check_output(["nm", "-DC", "--defined-only", os.environ["NNRT_C_LIBRARY"]], text=True)
        self.assertEqual([line for line in listing.splitlines() if " nnrt_" not in line and "std::" not in line], [])

    def test_mistakes_are_statuses_with_causes(self) -> None:
        place = c.byref(c.c_void_p())
        for words, option in ("no option 'thread'", "thread=1"), ("threads", "threads=0"), ("no '=value'", "threads"):
            self.refused(words, "network_load", *self.arguments("adder.onnx", option), place)
        self.refused("'path' is NULL", "network_load", None, None, place)
        self.refused("'network' is NULL", "network_run", None)
        network = self.load("network", "adder.onnx")
        self.refused("the input 'x' has open sizes", "network_run", network)
        self.refused("the index 2 is not below 2", "network_set_shape", network, 2, None, 0)
        self.works("network_set_shape", network, 0, (c.c_int64 * 2)(1, 3), 2)
        self.refused("the input 'x' must be f32[-1, 2]", "network_prepare", network)
        self.works("network_set_shape", network, 0, (c.c_int64 * 2)(1, 2), 2)
        self.refused("takes 8 bytes, not 4", "network_write", network, 0, (c.c_float * 1)(), 4)
        self.refused("'data' is NULL", "network_read", network, 0, None, 8)

    def test_a_state_lasts_until_it_is_reset(self) -> None:
        network = self.load("network", "accumulator.onnx", "state=before=after")
        self.works("network_write", network, 0, (c.c_float * 2)(1, 2), 8)
        result = (c.c_float * 2)()
        for step in "run", "run", "reset", "run", "run", "run":
            self.works(f"network_{step}", network)
        self.works("network_read", network, 0, result, 8)
        self.assertEqual(list(result), [3, 6])

    def test_a_generator_fills_its_context_and_rewinds(self) -> None:
        generator = self.load("generator", "counter.onnx", "context=2")
        token = c.c_int64()
        self.works("generator_append", generator, (c.c_int64 * 2)(2, 0), 2)
        self.refused("the context is full", "generator_next", generator, c.byref(token), status=LIMIT_EXCEEDED)
        self.works("generator_rewind", generator, 1)
        self.works("generator_next", generator, c.byref(token))
        self.assertEqual(token.value, 3)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[: sys.argv.index("--")])
