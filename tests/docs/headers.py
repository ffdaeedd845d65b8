"""What the headers of include/nnrt include, and how to compile them."""

import re
import subprocess
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "include/nnrt"

HEADERS = sorted(path.relative_to(FOLDER).as_posix() for path in FOLDER.rglob("*.hpp"))


@cache
def own_includes(header: str, compiled: bool = False) -> list[str]:
    """As paths under include/nnrt. With `compiled`, without those that only header-only code reads."""
    text = (FOLDER / header).read_text()
    if compiled:
        text = re.sub(r"^#(ifndef NNRT_COMPILED|else)$.*?^#endif", "", text, flags=re.MULTILINE | re.DOTALL)
    return re.findall(r'^#include "nnrt/(.*)"', text, re.MULTILINE)


def other_includes(header: str) -> list[str]:
    return re.findall(r"^#include <(.*)>", (FOLDER / header).read_text(), re.MULTILINE)


@cache
def reached_from(header: str, compiled: bool = False) -> frozenset[str]:
    """The header itself, and all of nnrt's that it includes, directly or not."""
    reached, pending = {header}, [header]
    while pending:
        found = set(own_includes(pending.pop(), compiled)) - reached
        reached |= found
        pending += found
    return frozenset(reached)


def strict_flags() -> list[str]:
    eigen = subprocess.check_output(["pkg-config", "--cflags-only-I", "eigen3"], text=True).replace("-I", "-isystem", 1)
    return ["-std=c++20", "-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'include'}", *eigen.split()]
