#!/usr/bin/env python3
"""Compiles every C++ snippet of the README and the manual. The arguments are a compiler and its flags.

A snippet becomes the body of a function, and finds the names that it takes for granted in context.hpp. Its includes,
and any paragraph that cannot stand inside a function, go in front of that.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from headers import ROOT, strict_flags

OUTSIDE_FUNCTIONS = ("#include", "constexpr", "template", "extern template")


def pages(root: Path) -> list[Path]:
    return [root / "README.md", *sorted(root.glob("docs/*.md"))]


def snippets(page: Path) -> Iterator[tuple[str, str, str]]:
    """For each: a name, the code that goes outside a function, and the code that goes inside."""
    text = page.read_text()
    for snippet in re.finditer(r"^```cpp\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        line = text.count("\n", 0, snippet.start(1)) + 1
        outside = inside = ""
        for paragraph in snippet[1].split("\n\n"):
            code = f'#line {line} "{page}"\n{paragraph}\n'
            if re.sub(r"\A(//.*\n)*", "", paragraph).startswith(OUTSIDE_FUNCTIONS):
                outside += code
            else:
                inside += code
            line += paragraph.count("\n") + 2
        yield f"{page.stem.replace('-', '_')}_{line}", outside, inside


def main() -> int:
    found = [
        f"{outside}void {name}() {{\n{inside}}}\n" for page in pages(ROOT) for name, outside, inside in snippets(page)
    ]
    source = f'#include "{Path(__file__).resolve().with_name("context.hpp")}"\n' + "".join(found)
    flags = [*strict_flags(), "-Wno-unused", "-fsyntax-only"]
    status = subprocess.run([*sys.argv[1:], *flags, "-x", "c++", "-"], input=source, text=True).returncode
    print(f"{len(found)} snippets")
    return status if found else 1


if __name__ == "__main__":
    sys.exit(main())
