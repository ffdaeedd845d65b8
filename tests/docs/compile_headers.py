#!/usr/bin/env python3
"""Compiles each header alone, with warnings as errors. The arguments are a compiler and its flags.

Most of the time would go into the few headers that many others include, so those are precompiled. A header gets only
one that it includes anyway, and so an include that it lacks is still an error.
"""

import os
import platform
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from headers import HEADERS, reached_from, strict_flags

PRECOMPILED = [
    "core/tensor.hpp",
    "graph/graph.hpp",
    "passes/match.hpp",
    "model/evaluate.hpp",
    "backends/cpu/simd/simd.hpp",
    "backends/cpu/device.hpp",
    "backends/cpu/kernels/workload_base.hpp",
    "backends/opencl/device/api.hpp",
    "backends/opencl/device.hpp",
    "backends/opencl/kernels/kernels.hpp",
    "io/onnx/call.hpp",
    "io/tflite/call.hpp",
    "io/tosa/program.hpp",
]
# The files of intrinsics, with the machine that each is for and the flag that it needs.
INSTRUCTION_SETS = {
    "backends/cpu/simd/isa_avx2.hpp": ("x86_64", "-march=x86-64-v3"),
    "backends/cpu/simd/isa_avx512.hpp": ("x86_64", "-march=x86-64-v4"),
    "backends/cpu/simd/isa_neon.hpp": ("aarch64", "-march=armv8-a"),
}

COMMAND = [*sys.argv[1:], *strict_flags()]
CLANG = "clang" in subprocess.check_output([COMMAND[0], "--version"], text=True)


def stub(folder: Path, header: str) -> Path:
    """A file that only includes the header. Both compilers take a `.gch` beside it in its place."""
    return folder / header.replace("/", "-")


def precompile(folder: Path, header: str) -> bool:
    file = stub(folder, header)
    file.write_text(f"#include <nnrt/{header}>\n")
    flags = ["-fpch-instantiate-templates"] if CLANG else []
    return subprocess.run([*COMMAND, *flags, "-x", "c++-header", file, "-o", f"{file}.gch"]).returncode == 0


def compiles(folder: Path, header: str) -> bool:
    flags = []
    if header in INSTRUCTION_SETS:
        flags = [INSTRUCTION_SETS[header][1]]
    elif usable := reached_from(header).intersection(PRECOMPILED):
        flags = ["-Winvalid-pch", "-include", str(stub(folder, max(usable, key=lambda h: (len(reached_from(h)), h))))]
    source = f"#include <nnrt/{header}>\n"
    return (
        subprocess.run([*COMMAND, *flags, "-fsyntax-only", "-x", "c++", "-"], input=source, text=True).returncode == 0
    )


def main() -> int:
    foreign = [header for header, (machine, _) in INSTRUCTION_SETS.items() if machine != platform.machine()]
    rest = [header for header in HEADERS if header not in PRECOMPILED + foreign]
    jobs = int(os.environ.get("JOBS", len(os.sched_getaffinity(0))))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(jobs) as pool:
        results = list(pool.map(lambda header: precompile(Path(folder), header), PRECOMPILED))
        results += pool.map(lambda header: compiles(Path(folder), header), rest)
    print(f"{COMMAND[0]}: {results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
