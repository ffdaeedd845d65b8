"""Graphs that the tests of the command, of C and of Python share."""

from writers import INT64, constant, graph_input, graph_output, node, onnx


def counter() -> bytes:
    """A language model in which each of four tokens is followed by the next."""
    successors = [float(after == (token + 1) % 4) for token in range(4) for after in range(4)]
    return onnx(
        graph_input("input_ids", [1, "n"], INT64),
        constant("table", [4, 4], successors),
        node("Gather", ["table", "input_ids"], "logits"),
        graph_output("logits"),
    )


def adder(rows: int | str = "rows") -> bytes:
    """sum = x + y, for x [rows, 2] and y [2]."""
    return onnx(graph_input("x", [rows, 2]), graph_input("y", [2]), node("Add", ["x", "y"], "sum"), graph_output("sum"))


def accumulator() -> bytes:
    """after = before + x, all [2]."""
    ports = graph_input("x", [2]), graph_input("before", [2]), graph_output("after")
    return onnx(*ports, node("Add", ["x", "before"], "after"))
