"""Compares the reader's tables of options with the schema that LiteRT ships: each field's number, type and default."""

from __future__ import annotations

import inspect
import re
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema
from harness import MismatchError

HEADER = Path(__file__).parents[2] / "include/nnrt/io/tflite/builtin_options.hpp"
FIELD = r'\{"(\w+)"(?:, (\w+))?(?:, (\d+))?\}'
KINDS = {
    "Int32": "int32",
    "Int64": "int64",
    "Int8": "byte",
    "Bool": "byte",
    "Float32": "real",
    "UOffsetTRelative": "vector",
}
DEPRECATED = ("new_height", "new_width")  # generated code leaves these out

Field = tuple[str, str, float]  # the name in lower case without underscores, the kind, and the default


def litert_fields(table: str) -> dict[int, Field]:
    fields = {}
    for name, function in vars(schema).items():
        if name.startswith(f"{table}Add"):
            slot = re.search(r"Prepend(\w+)Slot\((\d+), .*, (\S+)\)", inspect.getsource(function))
            assert slot, name
            fields[int(slot[2])] = (name.removeprefix(f"{table}Add").lower(), KINDS[slot[1]], float(slot[3]))
    return fields


def check_options() -> str:
    source = HEADER.read_text()
    shared = dict(re.findall(r"constexpr OptionField (\w+)(\{.*\});", source))
    rows = re.findall(r'\{" ([\w ]+) ", (\S+ \+ )?(\d+),\s+\{(.*?)\}\},\n(?=    \{"|\};)', source, re.DOTALL)
    if not rows or len(rows) != source.count('\n    {" '):
        raise MismatchError(f"cannot parse {HEADER.name}")
    for operators, second_union, tag, listed in rows:
        union = schema.BuiltinOptions2 if second_union else schema.BuiltinOptions
        table = next(name for name, value in vars(union).items() if value == int(tag))
        wanted = litert_fields(table)
        entries = [shared.get(entry, entry) for entry in re.findall(r"\{.*?\}|\w+", listed)]
        ours = {}
        for number, (name, kind, default) in enumerate(re.findall(FIELD, " ".join(entries))):
            if kind == "harmless" and number in wanted:  # it is never read, so only its name is listed
                kind, default = wanted[number][1:]
            if name not in DEPRECATED:
                ours[number] = (name.replace("_", ""), kind or "int32", float(default or 0))
        if ours != wanted:
            raise MismatchError(f"{operators} has {ours}, but {table} has {wanted}")
    return f"{len(rows)} tables"
