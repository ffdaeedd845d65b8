"""Runs ONNX and TFLite models on OpenCL devices and on the CPU.

    net = nnrt.load("model.onnx", backend="opencl,cpu", precision="fp16")
    outputs = net.run({"input_ids": ids})

The options are those of the `nnrt` command, as keywords. A network or a generator takes one call at a time, and other
threads run while it computes.
"""

from __future__ import annotations

import itertools
import operator
import threading
import warnings
from collections.abc import Container, Iterable, Iterator, Mapping
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core

__all__ = ["Error", "Generator", "Network", "Port", "Step", "load"]
__version__: str = _core.version


class Error(RuntimeError):
    """Any refusal or failure. `code` is its kind, such as "invalid_argument", "unsupported" or "limit_exceeded"."""

    def __init__(self, message: str, code: str = "invalid_argument") -> None:
        super().__init__(message)
        self.code = code


class Port(NamedTuple):
    """An input or an output, as the model declares it. An open size is None, and so is a shape of open rank."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None


class Step(NamedTuple):
    """One step of a run, with its median time."""

    op: str
    backend: str
    layer: str
    kernel: str
    milliseconds: float


def _settings(options: Mapping[str, object]) -> list[str]:
    return [f"{name}={value}" for name, value in options.items() if value is not None]


def _ports(listed: list[tuple[str, str, list[int] | None]]) -> tuple[Port, ...]:
    return tuple(
        Port(name, np.dtype(code), None if shape is None else tuple(size if size >= 0 else None for size in shape))
        for name, code, shape in listed
    )


def _to_raw(array: NDArray[Any]) -> _core.Raw:
    dense = array.astype(array.dtype.newbyteorder("="), order="C", copy=False)
    return dense.dtype.str[1:], dense.shape, dense.reshape(-1).view(np.uint8)


def _from_raw(code: str, shape: Any, data: NDArray[np.uint8]) -> NDArray[Any]:
    return data.view(code).reshape(shape)


def _checked(port: Port, value: ArrayLike) -> NDArray[Any]:
    """An array must have the port's type. Python's own numbers have none, and are converted if they are of its kind."""
    array = np.asarray(value)
    untyped = not hasattr(value, "dtype")
    if untyped and (array.dtype.kind in "biu" or array.dtype.kind == port.dtype.kind or array.size == 0):
        converted = array.astype(port.dtype)
        if port.dtype.kind == "f" or np.array_equal(converted, array):
            array = converted
    if array.dtype.newbyteorder("=") != port.dtype:
        raise Error(f"the input '{port.name}' must be {port.dtype}, not {array.dtype}")
    declared = port.shape
    if declared is not None and len(declared) != array.ndim:
        raise Error(f"the input '{port.name}' must have the shape {declared}, not {array.shape}")
    return array


class Network:
    """A loaded model. `load` makes one."""

    def __init__(self, session: _core.Session, states: Iterable[str]) -> None:
        self._session = session
        self._states = frozenset(states)
        self._lock = threading.Lock()
        self.inputs = _ports(session.inputs())
        self.outputs = _ports(session.outputs())
        self.device = session.device()

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        """Gives the outputs by name. Each call may have other shapes. Only an input that is a state may be left out."""
        ports = {port.name: port for port in self.inputs}
        for name in inputs.keys() - ports.keys():
            raise Error(f"the model has no input {name!r}; its inputs are {', '.join(map(repr, ports))}")
        for name in ports.keys() - inputs.keys() - self._states:
            raise Error(f"the input {name!r} is missing")
        raw = {name: _to_raw(_checked(ports[name], value)) for name, value in inputs.items()}
        with self._lock:
            results = self._session.run(raw)
        return {port.name: _from_raw(*result) for port, result in zip(self.outputs, results, strict=True)}

    def reset(self) -> None:
        """Gives every state its first value again."""
        with self._lock:
            self._session.reset()

    def clone(self) -> Network:
        """A network for another thread, with fresh state. It shares the weights, once the shapes have been known."""
        with self._lock:
            return Network(self._session.clone(), self._states)

    def profile(self, runs: int = 10) -> list[Step]:
        """The steps of the last run, each timed alone."""
        with self._lock:
            return [Step(*step) for step in self._session.profile(runs)]


def load(path: str | PathLike[str], *, states: Mapping[str, str] | None = None, **options: object) -> Network:
    """Reads a .onnx or .tflite file. If an input has open sizes, the first run completes the load.

    `states` maps inputs to outputs. Such an input starts at zero, and after each run takes that output's value.
    """
    links = [f"state={before}={after}" for before, after in (states or {}).items()]
    session = _core.load(path, _settings(options) + links)
    if session.missing():
        warnings.warn(f"going on without {session.missing()}", stacklevel=2)
    return Network(session, states or ())


class Generator:
    """One sequence of token ids, and the cache of a language model that has read them."""

    def __init__(self, path: str | PathLike[str], *, context: int = 2048, **options: object) -> None:
        self._core = _core.open_generator(path, _settings({"context": context, **options}))
        self._lock = threading.Lock()
        if self._core.fallback_reason():
            warnings.warn(f"each token is planned anew, because {self._core.fallback_reason()}", stacklevel=2)

    @property
    def tokens(self) -> list[int]:
        with self._lock:
            return self._core.tokens()

    @property
    def context(self) -> int:
        """The most tokens that the sequence can have."""
        with self._lock:
            return self._core.context()

    def start(self, inputs: Mapping[str, ArrayLike] | None = None) -> None:
        """Begins an empty sequence. `inputs` are the decoder's own, such as an encoder's output."""
        raw = {name: _to_raw(np.asarray(value)) for name, value in (inputs or {}).items()}
        with self._lock:
            self._core.start(raw)

    def append(self, tokens: Iterable[int]) -> None:
        ids = [operator.index(token) for token in tokens]
        with self._lock:
            self._core.append(ids)

    def generate(
        self,
        max_new_tokens: int | None = None,
        *,
        end_tokens: Container[int] = (),
        temperature: float = 0,
        top_k: int = 0,
        top_p: float = 1,
        seed: int = 0,
    ) -> Iterator[int]:
        """Appends and yields tokens, up to and including an end token. At a temperature of 0 each is the likeliest."""
        for _ in itertools.islice(itertools.count(), max_new_tokens):
            with self._lock:
                token = self._core.next(temperature, top_k, top_p, seed)
            yield token
            if token in end_tokens:
                return

    def logits(self) -> NDArray[np.float32]:
        """The score of each token for coming next."""
        with self._lock:
            return _from_raw(*self._core.logits())

    def rewind(self, length: int) -> None:
        """Keeps only the first `length` tokens."""
        with self._lock:
            self._core.rewind(length)
