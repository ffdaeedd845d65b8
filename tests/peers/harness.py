"""What the comparisons with other runtimes share: running the nnrt command, and counting verdicts."""

from __future__ import annotations

import argparse
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class MismatchError(Exception):
    """Why a case failed."""


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("nnrt", help="the nnrt command")
    result.add_argument("--backend", default="cpu")
    result.add_argument("--only", default="*", metavar="GLOB", help="the cases to run")
    return result


def write_model(path: Path, model: bytes) -> None:
    """Under scripts/fuzz, the model is also kept as a seed for the fuzzer of its format."""
    path.write_bytes(model)
    if corpus := os.environ.get("NNRT_FUZZ_CORPUS"):
        Path(corpus, path.suffix[1:], hashlib.sha1(model).hexdigest()).write_bytes(model)


def run(args: argparse.Namespace, model: Path | bytes, inputs: Sequence[Array], suffix: str = ".onnx") -> list[Array]:
    """The outputs of `nnrt run`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        path = model if isinstance(model, Path) else folder / f"model{suffix}"
        if isinstance(model, bytes):
            write_model(path, model)
        command = [args.nnrt, "run", str(path), "--backend", args.backend, "--output-dir", name]
        for i, value in enumerate(inputs):
            np.save(folder / f"input_{i}.npy", value)
            command += ["--input", str(folder / f"input_{i}.npy")]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise MismatchError(f"exit {done.returncode}: {done.stderr.strip()}")
        return [np.load(folder / f"output_{i}.npy") for i in range(len(list(folder.glob("output_*.npy"))))]


def error_of(got: Array, wanted: Array, least_scale: float) -> float:
    """For integers the largest difference; for floats, that over the largest magnitude."""
    if got.dtype != wanted.dtype or got.shape != wanted.shape:
        raise MismatchError(f"{got.dtype}{list(got.shape)} is not {wanted.dtype}{list(wanted.shape)}")
    same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
    largest = float(np.abs(got[~same].astype(float) - wanted[~same]).max(initial=0))
    if wanted.dtype.kind != "f":
        return largest
    return largest / float(np.abs(wanted[np.isfinite(wanted)]).max(initial=least_scale))


def compare(got: Sequence[Array], wanted: Sequence[Array], limit: float, least_scale: float = 1e-30) -> float:
    """The worst error of any output, which must be within `limit`."""
    if len(got) != len(wanted):
        raise MismatchError(f"{len(got)} outputs, not {len(wanted)}")
    errors = [error_of(a, b, least_scale) for a, b in zip(got, wanted, strict=True)]
    for i, error in enumerate(errors):
        if not error <= limit:
            raise MismatchError(f"output {i} differs by {error:.3g} (limit {limit:g})")
    return max(errors)


def report(args: argparse.Namespace, cases: Iterable[tuple[str, Callable[[], str]]]) -> int:
    """Runs each case, prints its remark or its failure and then the totals, and gives the exit status."""
    passed = failed = 0
    for name, case in cases:
        if not fnmatch(name, args.only):
            continue
        try:
            if remark := case():
                print(f"pass {name}: {remark}", flush=True)
            passed += 1
        except MismatchError as failure:
            print(f"FAIL {name}: {failure}", flush=True)
            failed += 1
    print(f"{passed} passed, {failed} failed")
    return 0 if passed and not failed else 1
