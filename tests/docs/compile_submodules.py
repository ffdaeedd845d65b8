#!/usr/bin/env python3
"""Checks that each header compiles alone, in one run of clang. The arguments are a clang and its flags.

Each header becomes a submodule of one Clang module. With local submodule visibility, a header sees only the names and
macros of what it includes, so an include that it lacks is an error. But it is read just once, however many include it.
compile_headers.py runs a compiler on each header instead, which works with g++ too but takes minutes.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from headers import FOLDER, HEADERS, other_includes, strict_flags

COMMAND = [*sys.argv[1:], *strict_flags()]


def library_headers(headers: list[str]) -> list[Path]:
    """Those of other libraries that become submodules too, so that they are not read again for each header.

    C headers and CLHPP depend on macros that the including header defines, so they cannot. The configuration of
    libstdc++ must, since some C headers read it inside `extern "C"`.
    """
    names = {name for header in headers for name in other_includes(header) if not name.endswith(".h")}
    names = names - {"CL/opencl.hpp"} | {"bits/c++config.h"}
    said = subprocess.run([*COMMAND, "-E", "-v", "-x", "c++", "-"], input="", capture_output=True, text=True).stderr
    folders = said.split("<...> search starts here:")[1].split("End of search list")[0].split()
    return [path for name in sorted(names) for folder in folders if (path := Path(folder, name)).is_file()]


def main() -> int:
    # The files of intrinsics each need flags of their own. Every build for their processor compiles them.
    headers = [header for header in HEADERS if "/isa_" not in header or "portable" in header]
    submodules = {f"library_{i} [system]": path for i, path in enumerate(library_headers(headers))}
    submodules |= {header.translate(str.maketrans("/-.", "___")): FOLDER / header for header in headers}
    with tempfile.TemporaryDirectory() as folder:
        module_map = Path(folder, "module.modulemap")
        lines = [f'module {name} {{ header "{path}" export * }}\n' for name, path in submodules.items()]
        module_map.write_text(f"module nnrt {{\n{''.join(lines)}}}\n")
        flags = ["-fmodules", "-fno-implicit-module-maps", "-fmodule-name=nnrt", f"-fmodules-cache-path={folder}"]
        flags += ["-Xclang", "-fmodules-local-submodule-visibility", "-Xclang", "-emit-module"]
        status = subprocess.run(
            [*COMMAND, *flags, "-x", "c++", "-c", module_map, "-o", f"{folder}/nnrt.pcm"]
        ).returncode
    print(f"{len(headers)} headers, {'not all' if status else 'all'} of which compile alone")
    return status


if __name__ == "__main__":
    sys.exit(main())
