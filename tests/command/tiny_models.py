#!/usr/bin/env python3
"""Models with the inputs and outputs that the examples expect, and answers that can be worked out by hand.

As a program, it writes the recogniser to the path that it is given, for embedding.
"""

import sys
from pathlib import Path

from writers import INT64, constant, graph_input, graph_output, node, onnx


def face_detector() -> bytes:
    """Three fixed boxes, of which the first two overlap. Their scores are the means of red, green and blue."""
    return onnx(
        graph_input("image", [1, 3, 6, 8]),
        node("ReduceMean", ["image"], "rows", axes=[2], keepdims=[0]),
        node("ReduceMean", ["rows"], "means", axes=[2]),
        constant("only_face", [2], [0, 1]),
        node("Mul", ["means", "only_face"], "scores"),
        constant("boxes", [1, 3, 4], [0.125, 0.25, 0.5, 0.75, 0.125, 0.25, 0.5, 0.875, 0.625, 0.5, 2, 2]),
        graph_output("scores"),
        graph_output("boxes"),
    )


def voice_detector() -> bytes:
    """The chance of speech is the largest sample, or half the chance before it if that is more."""
    return onnx(
        graph_input("input", [1, "samples"]),
        graph_input("state", [2, 1, 128]),
        graph_input("rate", [], INT64),
        node("ReduceMax", ["input"], "peak"),
        constant("half", [], [0.5]),
        node("Mul", ["state", "half"], "echo"),
        node("Max", ["echo", "peak"], "next"),
        node("ReduceMax", ["next"], "chance"),
        graph_output("chance"),
        graph_output("next"),
    )


def enhancer() -> bytes:
    """Squares each pixel."""
    return onnx(graph_input("x", ["batch", 1, 4, 4]), node("Mul", ["x", "x"], "y"), graph_output("y"))


def classifier() -> bytes:
    """The score of a class is the sum of that row."""
    return onnx(
        graph_input("x", [1, 1, 4, 4]),
        constant("ones", [4], [1] * 4),
        node("MatMul", ["x", "ones"], "y"),
        graph_output("y"),
    )


def recogniser() -> bytes:
    """Each square of a line is one position: red is no character, green the first and blue the second."""
    return onnx(
        graph_input("line", [1, 3, 4, "width"]),
        node("AveragePool", ["line"], "squares", kernel_shape=[4, 4], strides=[4, 4]),
        node("ReduceMean", ["squares"], "colours", axes=[2], keepdims=[0]),
        node("Transpose", ["colours"], "scores", perm=[0, 2, 1]),
        graph_output("scores"),
    )


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(recogniser())
