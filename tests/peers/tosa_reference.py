#!/usr/bin/env python3
"""Runs what `nnrt export --tosa` writes on Arm's TOSA reference model, and compares its answers with nnrt's.

Small graphs that cover each lowering always run. A CASE is a folder with a model, its input_N.npy and a case.json,
whose "rule" (exact, relative, steps or top), "tolerance" and further rules under "also" judge the answers.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import harness
import numpy as np
import tosa_cases
from harness import Array, MismatchError

TOOLS = Path(str(files("tosa_tools") / "bin"))


def call(*words: str | Path) -> None:
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode:
        raise MismatchError(f"{Path(words[0]).name}: exit {done.returncode}: {(done.stderr + done.stdout)[:600]}")


def stored(x: Array) -> Array:
    """As a TOSA file's inputs and outputs hold it."""
    if x.dtype == np.uint8:
        return (x.astype(np.int32) - 128).astype(np.int8)
    return x.astype(np.int32) if x.dtype == np.int64 else x


def run_reference(args: argparse.Namespace, model: Path, inputs: Sequence[Array]) -> tuple[list[Array], set[str]]:
    """The reference model's outputs for the export of `model`, and the operators in that."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        exported = folder / "model.tosa"
        input_files = [str(folder / f"input_{i}.npy") for i in range(len(inputs))]
        for file, value in zip(input_files, inputs, strict=True):
            np.save(file, value)
        call(args.nnrt, "export", model, "--tosa", exported, *(f"--input={file}" for file in input_files))
        call(TOOLS / "flatc", "--json", "--strict-json", "-o", folder, TOOLS / "tosa.fbs", "--", exported)
        block = json.loads((folder / "model.json").read_text())["regions"][0]["blocks"][0]
        if len(block["inputs"]) != len(inputs):
            raise MismatchError(f"the export takes {block['inputs']}: a model with state cannot be checked here")
        output_files = [f"output_{i}.npy" for i in range(len(block["outputs"]))]
        for file, value in zip(input_files, inputs, strict=True):
            np.save(file, stored(value))
        test = {
            "tosa_file": exported.name,
            "ifm_name": block["inputs"],
            "ifm_file": [Path(file).name for file in input_files],
            "ofm_name": block["outputs"],
            "ofm_file": output_files,
        }
        (folder / "desc.json").write_text(json.dumps(test))
        call(TOOLS / "tosa_reference_model", "--test_desc", folder / "desc.json", "--tosa_level", "EIGHTK")
        return [np.load(folder / file) for file in output_files], {operator["op"] for operator in block["operators"]}


def judge(rule: dict[str, Any], got: Sequence[Array], wanted: Sequence[Array]) -> str:
    kind, limit = rule["rule"], rule.get("tolerance", 0)
    if kind == "top":
        got, wanted = ([np.atleast_1d(x.argmax(rule.get("axis"))) for x in side] for side in (got, wanted))
    elif kind not in ("exact", "relative", "steps"):
        raise MismatchError(f"the rule {kind!r} is not known here")
    return f"{kind} {harness.compare(got, wanted, limit):.3g} (limit {limit:g})"


def check(args: argparse.Namespace, model: Path, inputs: list[Array], rule: dict[str, Any], needs: set[str]) -> str:
    got, operators = run_reference(args, model, inputs)
    if needs - operators:
        raise MismatchError(f"the export lacks {sorted(needs - operators)}")
    wanted = [stored(x) for x in harness.run(args, model, inputs)]
    return ", ".join(judge(each, got, wanted) for each in [rule, *rule.get("also", [])])


def check_folder(args: argparse.Namespace, folder: Path) -> str:
    inputs = [np.load(folder / f"input_{i}.npy") for i in range(len(list(folder.glob("input_*.npy"))))]
    return check(args, next(folder.glob("model.*")), inputs, json.loads((folder / "case.json").read_text()), set())


def check_graph(args: argparse.Namespace, case: tosa_cases.Case) -> str:
    with tempfile.TemporaryDirectory() as name:
        model = Path(name) / "model.onnx"
        model.write_bytes(case.serialize())
        return check(args, model, list(case.inputs.values()), case.rule, case.operators)


def main() -> int:
    parser = harness.parser(__doc__)
    parser.add_argument("folders", nargs="*", type=Path, metavar="CASE")
    args = parser.parse_intermixed_args()
    graphs = [(make.__name__, partial(check_graph, args, make())) for make in tosa_cases.ALL]
    return harness.report(args, graphs + [(each.name, partial(check_folder, args, each)) for each in args.folders])


if __name__ == "__main__":
    sys.exit(main())
