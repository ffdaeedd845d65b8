#!/usr/bin/env python3
"""Writes a program that runs every C++ snippet of a release's manual, and the files that those read.

The arguments are the release's folder and the folder to write to.
"""

import json
import math
import struct
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / "command"), str(TESTS / "docs")]

from snippets_test import pages, snippets  # noqa: E402
from writers import graph_input, graph_output, node, onnx  # noqa: E402


def program(release: Path) -> str:
    """Each snippet is the body of a member function, so that it finds the context's names and may hide them."""
    found = [snippet for page in pages(release) for snippet in snippets(page)]
    source = f'#include <cstdio>\n#include "{TESTS / "release/context.hpp"}"\n'
    for name, outside, inside in found:
        source += f"{outside}struct {name} : SnippetContext {{\nvoid run_snippet() {{\n{inside}}}\n}};\n"
    calls = "".join(f'  std::puts("{name}");\n  {name}().run_snippet();\n' for name, _, _ in found)
    # The examples link this file too, for its executor, and bring their own main.
    return f"{source}[[gnu::weak]] int main() {{\n{calls}}}\n"


def zero_weights(**shapes: tuple[int, ...]) -> bytes:
    """A safetensors file."""
    header, size = {}, 0
    for name, shape in shapes.items():
        start, size = size, size + 4 * math.prod(shape)
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [start, size]}
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + bytes(size)


def main() -> None:
    release, folder = map(Path, sys.argv[1:])
    (folder / "snippets.cpp").write_text(program(release))
    pooled = node("MaxPool", ["x"], "y", kernel_shape=[3 * 224 * 224 - 150 * 999], strides=[150])
    for name in ("resnet", "model", "large"):
        (folder / f"{name}.onnx").write_bytes(onnx(graph_input("x", [1, 1, 3 * 224 * 224]), pooled, graph_output("y")))
    (folder / "digits.safetensors").write_bytes(zero_weights(w1=(8, 3, 3, 1), w2=(10, 1352)))


if __name__ == "__main__":
    main()
