#!/usr/bin/env python3
"""Runs one tiny model on the CPU through the command that is the first argument, and checks its answer."""

import subprocess
import sys
import tempfile
from pathlib import Path

import tiny_models
from writers import floats, npy


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        model, x = Path(name, "model.onnx"), Path(name, "x.npy")
        model.write_bytes(tiny_models.classifier())
        x.write_bytes(npy([1, 1, 4, 4], range(16)))
        subprocess.run([sys.argv[1], "run", model, "--backend", "cpu", "--input", x, "--output-dir", name], check=True)
        right = Path(name, "output_0.npy").read_bytes().endswith(floats([6, 22, 38, 54]))
    print("1 passed, 0 failed" if right else "0 passed, 1 failed")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
