#!/usr/bin/env python3
"""Reads what GPU compilers make of the default kernels. scripts/test-drivers gives it their listings.

A listing has the line `== program NAME` before the assembly of each program. The check fails if an inner loop touches
scratch memory, which is also where registers are spilled to.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass
class Syntax:
    """Patterns for the lines of one kind of assembly."""

    label: str
    branch: str  # its group is the label that it goes to
    scratch: str
    dot: str
    end: str  # of a kernel


SYNTAX = {
    "adreno": Syntax(r"^(l\d+):", r"\b(?:br\w*|jump) .*#(l\d+)", r"\b(ldp|stp)\.", r"\bdp4acc", r"^; CL prog.* instr"),
    "amd": Syntax(
        r"^(\.?L?BB[\d_]+):",
        r"s_c?branch\w* (\.?L?BB[\d_]+)",
        r"\bscratch_(load|store)|\bbuffer_(load|store)\w* .*s\[0:3\]",
        r"\bv_dot4",
        r"^\*\*\* SHADER STATS|^\.Lfunc_end",
    ),
    # Intel's listings tell of scratch memory in their headers, so there it counts wherever it is used.
    "intel": Syntax(
        r"^(\w+):", r"\b(?:while|jmpi)\b.*?\s(\w+)\s+//", r"^//\.(spill|private memory) size", r"\bdp4a", r"^== end"
    ),
}


def kernels(listing: str, syntax: Syntax) -> Iterator[tuple[str, list[str]]]:
    """The name and the lines of each kernel. A compiler may make several from one program."""
    name, lines = "", list[str]()
    for raw in listing.splitlines():
        line = raw.removeprefix("MESA: info:").strip()
        if line.startswith("== program "):
            name, lines = line.split()[2], []
        elif re.search(syntax.end, line):
            yield name, lines
            lines = []
        else:
            lines.append(line)


def loops(lines: list[str], syntax: Syntax) -> list[list[str]]:
    """The lines of each inner loop. A loop runs from a label to the last branch back to it."""
    labels: dict[str, int] = {}
    ends: dict[int, int] = {}
    for at, line in enumerate(lines):
        if label := re.search(syntax.label, line):
            labels[label[1]] = at
        elif (branch := re.search(syntax.branch, line)) and branch[1] in labels:
            ends[labels[branch[1]]] = at
    inner = [
        (start, end) for start, end in ends.items() if not any(start < other < ends[other] <= end for other in ends)
    ]
    return [lines[start : end + 1] for start, end in inner]


def count(pattern: str, lines: list[str]) -> int:
    return sum(re.search(pattern, line) is not None for line in lines)


def instructions(loop: list[str]) -> int:
    """Those that an Adreno issues, without the ones that only wait. `(rptN)` repeats one N times more."""
    real = [line for line in loop if not line.endswith(("nop", ":"))]
    return len(real) + sum(int(repeats) for line in real for repeats in re.findall(r"\(rpt(\d)\)", line))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpu", choices=SYNTAX)
    parser.add_argument(
        "--dot", action="store_true", help="the convolution of bytes must use a dot-product instruction"
    )
    args = parser.parse_args()
    syntax = SYNTAX[args.gpu]
    listed = list(kernels(sys.stdin.read(), syntax))
    all_loops = [(name, loop) for name, lines in listed for loop in loops(lines, syntax)]
    suspects = listed if args.gpu == "intel" else all_loops
    faults = {f"{name} uses scratch memory" for name, lines in suspects if count(syntax.scratch, lines)}
    if not all_loops:
        faults.add("the listing has no loop, so it was not understood")
    if args.dot and not any(name.startswith("convolution-i8") and count(syntax.dot, loop) for name, loop in all_loops):
        faults.add("the convolution of bytes has no dot-product instruction")
    if args.gpu == "adreno":
        # The inner loop takes eight elements of the depth on halves, and four where it widens them.
        half, widening = (
            min(instructions(loop) for name, loop in all_loops if name.startswith(layer)) * steps
            for layer, steps in (("convolution-f16", 1), ("widening", 2))
        )
        print(f"eight steps of a convolution take {half} instructions on halves, and {widening} widened")
        if half >= widening:
            faults.add("multiplying halves saves nothing")
    print(
        "\n".join(sorted(faults)) or f"no scratch memory in the {len(all_loops)} inner loops of {len(listed)} kernels"
    )
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
