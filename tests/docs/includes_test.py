#!/usr/bin/env python3
"""Holds the headers to the manual's tables of what each may include."""

import re
import unittest
from collections.abc import Iterator

from headers import FOLDER, HEADERS, ROOT, other_includes, own_includes, reached_from

# By the first folder of an include. Those that the compiler brings have no folder.
LIBRARIES = {
    "Eigen": "Eigen",
    "unsupported": "Eigen",
    "CL": "OpenCL-CLHPP",
    "EGL": "EGL",
    "GLES3": "OpenGL ES",
    "nlohmann": "nlohmann/json",
    "protozero": "protozero",
    "flatbuffers": "FlatBuffers",
}


def table(page: str, heading: str) -> Iterator[tuple[str, list[str]]]:
    """Each name in the first column of the table that starts with `heading`, and the other cells of its row."""
    text = (ROOT / page).read_text()
    for row in text[text.index(f"| {heading} |") :].split("\n\n")[0].splitlines()[2:]:
        first, *rest = row.strip("|").split("|")
        for name in re.findall("`(.*?)`", first):
            yield name, rest


def folder_of(header: str) -> str:
    return header.split("/")[0]


def backend_of(header: str) -> str:
    return header.split("/")[1].removesuffix(".hpp")


class Includes(unittest.TestCase):
    def test_a_folder_includes_only_those_below_it(self) -> None:
        rows = {
            name.strip("/"): cells[-1] for name, cells in table("docs/architecture.md", "folder of `include/nnrt/`")
        }
        self.assertEqual(set(rows), {folder.name for folder in FOLDER.iterdir() if folder.is_dir()})

        def allowed(folder: str) -> set[str]:
            return {folder}.union(*(allowed(word) for word in re.findall(r"\w+", rows[folder]) if word in rows))

        for header in HEADERS:
            for included in own_includes(header):
                self.assertIn(folder_of(included), allowed(folder_of(header)), f"{header} includes {included}")

    def test_no_backend_includes_another(self) -> None:
        backends = [header for header in HEADERS if folder_of(header) == "backends"]
        for header in backends:
            self.assertEqual(set(map(backend_of, reached_from(header).intersection(backends))), {backend_of(header)})

    def test_a_header_needs_only_the_libraries_that_are_listed_for_it(self) -> None:
        listed = {name: cells[0] for name, cells in table("docs/vendoring.md", "header")}
        for header in HEADERS:
            if header.count("/") > 1 and folder_of(header) in ("backends", "io"):
                continue  # a part of one of the listed headers
            if header.endswith("-inl.hpp"):
                continue
            folders = {folder_of(name) for own in reached_from(header) for name in other_includes(own) if "/" in name}
            folders -= {"sys"}
            named = {library for library in LIBRARIES.values() if library in listed.get(header, "")}
            self.assertEqual({LIBRARIES[folder] for folder in folders}, named, header)

    def test_with_the_libraries_a_user_reads_nothing_that_is_slow_to_compile(self) -> None:
        for header in ("backends/cpu.hpp", "backends/opencl.hpp", "backends/gles.hpp", "io/onnx.hpp", "io/tflite.hpp"):
            reached = reached_from(header, compiled=True)
            self.assertFalse(reached & {"graph/graph.hpp", "memory/planner.hpp", "backends/opencl/device/programs.hpp"})
            folders = {folder_of(name) for own in reached for name in other_includes(own)}
            self.assertFalse(folders & {"Eigen", "unsupported", "nlohmann", "protozero", "flatbuffers"}, header)

    def test_only_layers_and_readers_are_first_read_at_the_lower_level_of_optimisation(self) -> None:
        for header in ("graph/layers.hpp", "io/onnx-inl.hpp", "io/tflite-inl.hpp"):
            includes = own_includes(header)
            opening = includes.index("graph/begin_builders.inc") + 1
            before = set().union(*map(reached_from, includes[:opening]))
            inside = set().union(*map(reached_from, includes[opening:])) - before
            known = {name for own in before | {header} for name in other_includes(own)}
            self.assertEqual({name for own in inside for name in other_includes(own)} - known, set(), header)
            self.assertEqual({own for own in inside if not own.startswith(("graph/", "io/", "core/restore"))}, set())


if __name__ == "__main__":
    unittest.main()
