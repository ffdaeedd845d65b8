#!/usr/bin/env python3
"""Checks that no attribute of ONNX's schemas refuses a model when it has its default value.

The reader refuses an attribute that it did not read, so one that it reads only on some paths would refuse ordinary
files. Each conformance case of one node is run again with all defaults written out, and must give the same outputs.
Needs onnx==1.22.0, whose wheel holds the cases.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import harness
import onnx
from onnx import numpy_helper


def with_defaults(model: onnx.ModelProto) -> onnx.ModelProto | None:
    """The model with every default of its one node written out; None if that adds nothing."""
    full = onnx.ModelProto()
    full.CopyFrom(model)
    node = full.graph.node[0]
    version = next(opset.version for opset in model.opset_import if not opset.domain)
    given = {attribute.name for attribute in node.attribute}
    for name, attribute in onnx.defs.get_schema(node.op_type, version).attributes.items():
        if name not in given and attribute.default_value.type:
            node.attribute.append(attribute.default_value)
    return full if len(node.attribute) > len(given) else None


def check(args: argparse.Namespace, folder: Path, full: onnx.ModelProto) -> str:
    files = sorted(folder.glob("test_data_set_0/input_*.pb"), key=lambda path: int(path.stem.split("_")[1]))
    inputs = [numpy_helper.to_array(onnx.load_tensor(str(path))) for path in files]
    try:
        wanted = harness.run(args, folder / "model.onnx", inputs)
    except harness.MismatchError as refusal:
        if "the attribute" in str(refusal):
            raise
        return "refused as it stands"
    got = harness.run(args, full.SerializeToString(), inputs)
    if [output.tobytes() for output in got] != [output.tobytes() for output in wanted]:
        raise harness.MismatchError("the defaults change the outputs")
    return ""


def cases(args: argparse.Namespace) -> Iterator[tuple[str, Callable[[], str]]]:
    for folder in sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir()):
        model = onnx.load(str(folder / "model.onnx"))
        plain = all(0 < port.type.tensor_type.elem_type <= onnx.TensorProto.UINT32 for port in model.graph.input)
        if len(model.graph.node) != 1 or model.graph.node[0].domain or not plain:
            continue
        if full := with_defaults(model):
            yield folder.name, partial(check, args, folder, full)


if __name__ == "__main__":
    arguments = harness.parser(__doc__).parse_args()
    sys.exit(harness.report(arguments, cases(arguments)))
