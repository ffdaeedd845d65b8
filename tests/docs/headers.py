"""What the headers of include/nnrt include, and how to compile them."""

import re
import subprocess
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "include/nnrt"

HEADERS = sorted(path.relative_to(FOLDER).as_posix() for path in FOLDER.rglob("*.hpp"))


@cache
def own_includes(header: str) -> list[str]:
    """As paths under include/nnrt."""
    return re.findall(r'^#include "nnrt/(.*)"', (FOLDER / header).read_text(), re.MULTILINE)


def other_includes(header: str) -> list[str]:
    return re.findall(r"^#include <(.*)>", (FOLDER / header).read_text(), re.MULTILINE)


@cache
def reached_from(header: str) -> frozenset[str]:
    """The header itself, and all of nnrt's that it includes, directly or not."""
    return frozenset([header]).union(*map(reached_from, own_includes(header)))


def strict_flags() -> list[str]:
    eigen = subprocess.check_output(["pkg-config", "--cflags-only-I", "eigen3"], text=True).replace("-I", "-isystem", 1)
    return ["-std=c++20", "-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'include'}", *eigen.split()]
