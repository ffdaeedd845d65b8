#!/usr/bin/env python3
"""Checks that the CPU library's object for each instruction set shares no code with any other object.

The arguments are the static library and the names of the sets.
"""

import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

SKIPPED = 77
# What an object may show beside its table. None of it is code: the compilers name their exception handler through a
# pointer, and the sanitizers register an object's variables.
HARMLESS = re.compile(r"DW\.ref\..*|__odr_asan.*|___asan_globals_registered")


def objects_of(library: Path, folder: Path) -> list[Path]:
    """The members of an archive, which may be thin, and may hold several of one name."""
    names = subprocess.check_output(["ar", "t", library], text=True).splitlines()
    if library.read_bytes().startswith(b"!<thin>"):
        return [Path(name) for name in names]
    seen: dict[str, int] = defaultdict(int)
    files = []
    for name in names:
        seen[name] += 1
        subprocess.run(["ar", "xN", str(seen[name]), library.resolve(), name], cwd=folder, check=True)
        files.append((folder / name).rename(folder / f"{seen[name]}-{name}"))
    return files


def faults_of(file: Path, table: str) -> list[str]:
    faults = [f"shows {name}" for name in shown_by(file) if name != table and not HARMLESS.fullmatch(name)]
    sections = subprocess.check_output(["readelf", "--wide", "--sections", "--section-groups", file], text=True)
    faults += [f"has the shared section {name}" for name in re.findall(r"COMDAT group .*\[(_Z.*)\]", sections)]
    faults += ["runs code before main"] if re.search(r"\.init_array\s", sections) else []
    return faults


def shown_by(file: Path) -> list[str]:
    lines = subprocess.check_output(["nm", "--extern-only", "--defined-only", file], text=True).splitlines()
    return [line.split()[-1] for line in lines]


def main() -> int:
    library, sets = Path(sys.argv[1]), sys.argv[2:]
    if library.suffix != ".a":
        return SKIPPED
    with tempfile.TemporaryDirectory() as folder:
        owners = {name: file for file in objects_of(library, Path(folder)) for name in shown_by(file)}
        tables = [f"nnrt_cpu_{name}" for name in sets]
        faults = [f"{table} {fault}" for table in tables for fault in faults_of(owners[table], table)]
    print(*faults[:20], f"{len(sets)} objects, {len(faults)} faults", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
