"""Tests of the installed Python module. scripts/test-python runs them."""

import pickle
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.testing import assert_array_equal
from tiny_graphs import accumulator, adder, counter
from writers import graph_input, graph_output, node, onnx

import nnrt


class Module(unittest.TestCase):
    def file(self, contents: bytes) -> Path:
        folder = tempfile.TemporaryDirectory(prefix="nnrt tést ")
        self.addCleanup(folder.cleanup)
        path = Path(folder.name, "model.onnx")
        path.write_bytes(contents)
        return path

    def load(self, contents: bytes, **options: Any) -> nnrt.Network:
        return nnrt.load(self.file(contents), backend="cpu", threads=1, cache_dir="", **options)

    def test_shapes_follow_the_arrays_whatever_their_layout(self) -> None:
        net = self.load(adder())
        self.assertEqual(net.inputs[0], nnrt.Port("x", np.dtype("f4"), (None, 2)))
        grid = np.arange(24, dtype=np.float32).reshape(6, 4)
        unaligned = np.frombuffer(b"?" + grid.tobytes(), np.float32, offset=1).reshape(-1, 2)
        arrays = grid[:, :2], grid[::-2, ::2], grid[:2].T, grid[:0, :2], grid[:1, 1:3].astype(">f4"), unaligned
        results = [net.run({"x": x, "y": [10, 20]})["sum"] for x in arrays]
        for x, result in zip(arrays, results, strict=True):
            assert_array_equal(result, x + np.array([10, 20], np.float32), strict=True)

    def test_a_mistake_is_named_and_leaves_the_network_working(self) -> None:
        net = self.load(adder())
        x, y = np.ones((1, 2), np.float32), np.ones(2, np.float32)
        mistakes: dict[str, dict[str, Any]] = {
            "no input 'z'; its inputs are 'x', 'y'": {"x": x, "y": y, "z": y},
            "the input 'y' is missing": {"x": x},
            "'x' must be float32, not float64": {"x": np.ones((1, 2)), "y": y},
            "'x' must be float32, not <U1": {"x": [["a", "b"]], "y": y},
            "'x' must have the shape (None, 2), not (2,)": {"x": y, "y": y},
            "'y' must be f32[2], not f32[3]": {"x": x, "y": [1, 2, 3]},
        }
        for words, inputs in mistakes.items():
            with self.assertRaises(nnrt.Error) as caught:
                net.run(inputs)
            self.assertIn(words, str(caught.exception))
            assert_array_equal(net.run({"x": x, "y": y})["sum"], [[2, 2]])
        self.assertRaisesRegex(nnrt.Error, "no option 'thread'", self.load, adder(), thread=2)
        self.assertRaisesRegex(nnrt.Error, "precision", self.load, adder(), precision="fp8")
        with self.assertRaisesRegex(nnrt.Error, "absent.onnx") as caught:
            nnrt.load("absent.onnx", backend="cpu")
        self.assertEqual(pickle.loads(pickle.dumps(caught.exception)).code, "io")

    def test_state_clones_and_the_profile(self) -> None:
        net = self.load(accumulator(), states={"before": "after"}, no_fuse=True)
        net.run({"x": [1, 2]})
        twin = net.clone()
        assert_array_equal(net.run({"x": [1, 2]})["after"], [2, 4])
        assert_array_equal(twin.run({"x": [5, 5]})["after"], [5, 5])
        net.reset()
        assert_array_equal(net.run({"x": [1, 2]})["after"], [1, 2])
        self.assertEqual([(step.op, step.backend) for step in net.profile(2)], [("elementwise", "cpu")])

    def test_other_threads_run_while_a_network_does(self) -> None:
        net = self.load(onnx(graph_input("x", [300, 300]), node("MatMul", ["x", "x"], "y"), graph_output("y")))
        inputs = {"x": np.ones((300, 300), np.float32)}
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1000)  # so that the other thread only runs if the lock is given up
        ticks: list[int] = []
        done = threading.Event()

        def tick() -> None:
            while not done.is_set():
                ticks.append(1)
                time.sleep(1e-4)

        threading.Thread(target=tick).start()
        before = len(ticks)
        for _ in range(200):
            if len(ticks) == before:
                net.run(inputs)
        done.set()
        self.assertGreater(len(ticks), before)

    def test_generation_is_an_iterator(self) -> None:
        generator = nnrt.Generator(self.file(counter()), context=9, backend="cpu")
        generator.append(np.array([0, 2]))
        self.assertEqual(list(generator.generate(end_tokens={1})), [3, 0, 1])
        self.assertEqual(list(generator.generate(2)), [2, 3])
        generator.rewind(2)
        assert_array_equal(generator.logits(), [0, 0, 0, 1])
        with self.assertRaisesRegex(nnrt.Error, "the context is full") as caught:
            list(generator.generate())
        self.assertEqual((caught.exception.code, len(generator.tokens)), ("limit_exceeded", generator.context))

    def test_it_brings_the_command_and_its_types_and_needs_no_gpu_library(self) -> None:
        command = Path(sys.executable).with_name("nnrt")
        self.assertEqual(subprocess.check_output([command, "--version"], text=True).strip(), nnrt.__version__)
        package = Path(nnrt.__file__).parent
        self.assertTrue((package / "py.typed").exists() and (package / "_core.pyi").exists())
        for binary in command, *package.glob("*.so"):
            self.assertNotRegex(subprocess.check_output(["ldd", binary], text=True), "OpenCL|EGL|GLES|libnnrt")
