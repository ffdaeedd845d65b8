#!/usr/bin/env python3
"""Tests of the nnrt command, whose path is the first argument. Needs only the standard library."""

import json
import os
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

from tiny_graphs import counter
from writers import constant, graph_input, graph_output, node, npy, onnx

NNRT = str(Path(sys.argv.pop(1)).resolve())
AWKWARD_NAME = 'a "layer"\n\\ */'


def onnx_model(*operators: str, stem: str = "v") -> bytes:
    """A chain of operators on values v0, v1, ..., or with another stem, each float[1, 4]."""
    nodes = [node(operator, [f"{stem}{i}"], f"{stem}{i + 1}", AWKWARD_NAME) for i, operator in enumerate(operators)]
    return onnx(graph_input(f"{stem}0", [1, 4]), *nodes, graph_output(f"{stem}{len(operators)}"))


class Command(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="nnrt tést ")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        (self.folder / "model.ONNX").write_bytes(onnx_model("Neg", "Relu"))
        (self.folder / "x.npy").write_bytes(npy([1, 4], [-1, 2, -3, 4]))

    def nnrt(self, *words: str, status: int = 0, **variables: str) -> str:
        environment = os.environ | {"XDG_CACHE_HOME": str(self.folder)} | variables
        done = subprocess.run([NNRT, *words], cwd=self.folder, env=environment, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        if status:
            self.assertEqual(list(self.folder.glob("output_*")), [])
        return done.stdout + (done.stderr if status else "")

    def test_run_writes_the_outputs(self) -> None:
        for argument in ("x.npy", "v0=x.npy"):
            self.nnrt("run", "model.ONNX", "--input", argument, "--output-dir", "new")
            self.assertEqual(struct.unpack("<4f", (self.folder / "new/output_0.npy").read_bytes()[-16:]), (1, 0, 3, 0))

    def test_a_refusal_names_its_cause(self) -> None:
        (self.folder / "short.npy").write_bytes(npy([1, 3], [1, 2, 3]))
        (self.folder / "odd.onnx").write_bytes(onnx_model("Teleport", "Relu", "Levitate"))
        self.assertIn("'absent.onnx': No such file", self.nnrt("run", "absent.onnx", status=1))
        self.assertIn("f32[1, 4], not f32[1, 3]", self.nnrt("run", "model.ONNX", "--input", "short.npy", status=1))
        self.assertIn("'v0' needs a file", self.nnrt("run", "model.ONNX", status=1))
        self.assertRegex(self.nnrt("run", "odd.onnx", "--input", "x.npy", status=1), "(?s)(?=.*Teleport).*Levitate")
        self.assertIn("precision", self.nnrt("run", "model.ONNX", "--precision", "fp8", status=2))

    def test_generate_continues_a_prompt(self) -> None:
        (self.folder / "count.onnx").write_bytes(counter())
        (self.folder / "ids.npy").write_bytes(npy([1, 2], [0, 2], integers=True))
        words = ("generate", "count.onnx", "--backend", "cpu", "--input", "ids.npy", "--max-new-tokens", "6")
        self.assertEqual(self.nnrt(*words), "3 0 1 2 3 0\n")
        report = json.loads(self.nnrt(*words, "--end-token", "1", "--json"))
        self.assertEqual(report["tokens"], [3, 0, 1])
        self.assertGreater(min(report["prefill_ms"], report["ms_per_token"]), 0)
        self.assertNotEqual(self.nnrt(*words, "--temperature", "9"), self.nnrt(*words))
        self.assertIn("the context is full", self.nnrt(*words, "--context", "5", status=1))
        self.assertIn("must be integers", self.nnrt("generate", "count.onnx", "--input", "x.npy", status=1))
        self.assertIn("--temperature", self.nnrt(*words, "--top-k", "2", status=2))

    def test_long_work_shows_its_progress_on_a_terminal(self) -> None:
        screen, terminal = os.openpty()
        self.addCleanup(os.close, screen)
        words = [NNRT, "bench", "model.ONNX", "--backend", "cpu", "--runs", "10000000"]
        with subprocess.Popen(words, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=terminal) as process:
            os.close(terminal)
            shown = b""
            while b"running" not in shown:
                shown += os.read(screen, 100)
            process.kill()
        self.assertIn(b"running, 0 s", shown)

    def test_limits_are_options(self) -> None:
        words = ("inspect", "model.ONNX", "--backend", "cpu")
        for limit in ("file_bytes", "tensor_bytes", "nodes"):
            option = "--max-" + limit.replace("_", "-")
            self.assertIn(f"past the limit {limit} = 2", self.nnrt(*words, option, "2", status=1))
            self.nnrt(*words, option, "1000")
        self.nnrt(*words, "--max-nodes", "0", status=2)

    def test_without_opencl_only_a_listed_backend_steps_in(self) -> None:
        no_driver = {"OCL_ICD_VENDORS": str(self.folder)}
        words = ("run", "model.ONNX", "--input", "x.npy")
        refusal = self.nnrt(*words, "--backend", "opencl", status=1, **no_driver)  # type: ignore[arg-type]
        self.assertIn("no OpenCL device was found", refusal)
        self.nnrt(*words, "--backend", "opencl,cpu", **no_driver)  # type: ignore[arg-type]

    def test_without_gpu_libraries_it_runs_on_the_cpu_and_says_why(self) -> None:
        absent: dict[str, Any] = {f"NNRT_{name}_LIBRARY": "absent.so" for name in ("OPENCL", "EGL", "GLES")}
        self.assertNotRegex(subprocess.check_output(["ldd", NNRT], text=True), "OpenCL|EGL|GLES")
        self.assertIn("no OpenCL library could be loaded (absent.so", self.nnrt("devices", **absent))
        words = ("run", "model.ONNX", "--input", "x.npy", "--backend")
        self.assertIn("absent.so", self.nnrt(*words, "opencl", status=1, **absent))
        self.assertIn("no EGL library", self.nnrt(*words, "gles", status=1, **absent))
        self.nnrt(*words, "opencl,gles,cpu", **absent)

    def test_only_a_check_takes_a_device(self) -> None:
        self.assertIn("--check", self.nnrt("devices", "--device", "0", status=2))
        self.assertIn("matches 'abacus'", self.nnrt("devices", "--check", "--device", "abacus", status=1))

    def test_an_option_forces_an_instruction_set(self) -> None:
        words = ("bench", "model.ONNX", "--backend", "cpu", "--runs", "1", "--instruction-set")
        usable = self.nnrt(*words, "mmx", status=1).split("it can use baseline, ")[1].strip().split(", ")
        self.assertIn(f"CPU ({usable[0]},", self.nnrt(*words, "baseline"))
        for name in usable:
            self.assertIn(f"CPU ({name},", self.nnrt(*words, name))

    def test_output_that_is_cut_short_is_a_failure(self) -> None:
        with open("/dev/full", "w") as full:
            done = subprocess.run([NNRT, "devices", "--json"], stdout=full, stderr=subprocess.PIPE, text=True)
        self.assertEqual((done.returncode, done.stderr), (1, "nnrt: cannot write to standard output\n"))

    def test_names_stay_text(self) -> None:
        (self.folder / "odd.onnx").write_bytes(onnx_model("Neg", "Relu", stem=AWKWARD_NAME))
        words = ("odd.onnx", "--input", f"{AWKWARD_NAME}0=x.npy", "--backend", "opencl")
        report = json.loads(self.nnrt("inspect", *words, "--json", "--dot", "steps.dot"))
        self.assertEqual(report["inputs"][0]["name"], f"{AWKWARD_NAME}0")
        self.assertEqual([(step["op"], step["layer"]) for step in report["steps"]], [("elementwise", AWKWARD_NAME)])
        self.assertIn(r'[label="a \"layer\" \\ */\n', (self.folder / "steps.dot").read_text())

    def test_bench_reports_times_and_a_trace(self) -> None:
        report = json.loads(self.nnrt("bench", "model.ONNX", "--json", "--runs", "5", "--trace", "trace.json"))
        self.assertLessEqual({"device", "load_ms", "median_ms", "p99_ms", "resident_ms"}, report.keys())
        self.assertLessEqual(report["median_ms"], report["p99_ms"])
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        self.assertEqual([(event["name"], event["ph"]) for event in events], [(AWKWARD_NAME, "X")])

    def test_compare_names_the_first_layer_that_overflows(self) -> None:
        (self.folder / "grow.onnx").write_bytes(onnx_model("Exp", "Exp", "Log"))
        (self.folder / "x.npy").write_bytes(npy([1, 4], [0, 1, 2, 3]))
        words = ("compare", "grow.onnx", "--input", "x.npy", "--backend", "opencl")
        self.assertIn("agree", self.nnrt(*words))
        self.assertRegex(self.nnrt(*words, "--precision", "fp16", status=1), "'v2'.*overflows")

    def test_compare_checks_the_plan_that_really_runs(self) -> None:
        # The scores are 2049 and 2048. As an extra output they are f32, but in the real plan both are the half 2048.
        product = constant("w", [2, 2], [1, 1, 1, 0]) + node("MatMul", ["x", "w"], "scores")
        model = onnx(graph_input("x", [1, 2]), product, node("Softmax", ["scores"], "y"), graph_output("y"))
        (self.folder / "close.onnx").write_bytes(model)
        (self.folder / "x.npy").write_bytes(npy([1, 2], [2048, 1]))
        words = ("compare", "close.onnx", "--input", "x.npy", "--backend", "opencl")
        self.assertIn("All 2 layers agree", self.nnrt(*words))
        self.assertIn("really runs differs at the output 'y'", self.nnrt(*words, "--precision", "fp16", status=1))


if __name__ == "__main__":
    unittest.main()
