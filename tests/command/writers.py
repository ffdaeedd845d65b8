"""Writes the files that the programs under test read. Needs only the standard library."""

import struct
from collections.abc import Sequence

FLOAT, INT64 = 1, 7


def field(number: int, value: int | str | bytes) -> bytes:
    """One field of a protocol buffer."""

    def varint(n: int) -> bytes:
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def floats(values: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(values)}f", *values)


def npy(shape: Sequence[int], values: Sequence[float], integers: bool = False) -> bytes:
    header = (
        f"{{'descr': '{'<i8' if integers else '<f4'}', 'fortran_order': False, 'shape': {tuple(shape)}}}\n".encode()
    )
    data = struct.pack(f"<{len(values)}q", *values) if integers else floats(values)
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + data


def ppm(width: int, pixels: Sequence[Sequence[int]]) -> bytes:
    """A picture from the red, green and blue of each pixel."""
    return f"P6 {width} {len(pixels) // width} 255\n".encode() + b"".join(map(bytes, pixels))


# The parts of an ONNX graph, which may come in any order.


def graph_input(name: str, shape: Sequence[int | str], element: int = FLOAT) -> bytes:
    """A size that is a name is open."""
    sizes = b"".join(field(1, field(2 if isinstance(size, str) else 1, size)) for size in shape)
    return field(11, field(1, name) + field(2, field(1, field(1, element) + field(2, sizes))))


def graph_output(name: str) -> bytes:
    return field(12, field(1, name))


def constant(name: str, shape: Sequence[int], values: Sequence[float]) -> bytes:
    sizes = b"".join(field(1, size) for size in shape)
    return field(5, sizes + field(2, FLOAT) + field(8, name) + field(9, floats(values)))


def node(operator: str, inputs: Sequence[str], output: str, name: str = "", **attributes: Sequence[int]) -> bytes:
    ends = b"".join(field(1, value) for value in inputs) + field(2, output)
    lists = b"".join(
        field(5, field(1, key) + b"".join(field(8, value) for value in values)) for key, values in attributes.items()
    )
    return field(1, ends + field(3, name) + field(4, operator) + lists)


def onnx(*parts: bytes) -> bytes:
    return field(1, 8) + field(7, b"".join(parts)) + field(8, field(2, 17))
