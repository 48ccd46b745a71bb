"""How each kind of value is written to JSON and read back. A reader raises on a wrong value."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np


class Codec(Protocol):
    def write(self, value: Any) -> Any: ...

    def read(self, written: Any) -> Any: ...


@dataclass(frozen=True)
class Scalar:
    """Text, a whole number or a truth value."""

    python_type: type

    def write(self, value: Any) -> Any:
        return self.python_type(value)

    def read(self, written: Any) -> Any:
        if not isinstance(written, self.python_type):
            raise TypeError(f"{written!r} is no {self.python_type.__name__}")
        return written


class Number:
    """A float, with null for an unknown one."""

    def write(self, value: float) -> float | None:
        return float(value) if math.isfinite(value) else None

    def read(self, written: Any) -> float:
        return math.nan if written is None else float(written)


TEXT, WHOLE, FLAG, NUMBER = Scalar(str), Scalar(int), Scalar(bool), Number()
ANY = -1  # the length of an array along one axis


class Table:
    """A numpy array of the given shape, as nested lists, with null for NaN."""

    def __init__(self, *shape: int, of: type = float) -> None:
        self._shape, self._element = shape, of

    def write(self, value: np.ndarray) -> Any:
        return np.where(np.isfinite(value), value, np.array(None)).tolist()

    def read(self, written: Any) -> np.ndarray:
        array: np.ndarray = np.array(written, self._element)
        if not array.size:
            return array.reshape([max(length, 0) for length in self._shape])
        if array.ndim != len(self._shape) or any(
            wanted not in (ANY, length) for wanted, length in zip(self._shape, array.shape)
        ):
            raise ValueError(f"an array has the shape {array.shape}, not {self._shape}")
        return array


@dataclass(frozen=True)
class Several:
    """A tuple of any length, as a list."""

    item: Codec

    def write(self, value: Any) -> list[Any]:
        return [self.item.write(one) for one in value]

    def read(self, written: Any) -> tuple[Any, ...]:
        return tuple(self.item.read(one) for one in written)


@dataclass(frozen=True)
class Pair:
    """A tuple of two unlike values, as a list."""

    first: Codec
    second: Codec

    def write(self, value: Any) -> list[Any]:
        return [self.first.write(value[0]), self.second.write(value[1])]

    def read(self, written: Any) -> tuple[Any, Any]:
        first, second = written
        return self.first.read(first), self.second.read(second)


@dataclass(frozen=True)
class Maybe:
    """A value or None. Its key may be missing from a part, which means None."""

    item: Codec

    def write(self, value: Any) -> Any:
        return None if value is None else self.item.write(value)

    def read(self, written: Any) -> Any:
        return None if written is None else self.item.read(written)


@dataclass(frozen=True)
class Attribute:
    """In a part, a key whose attribute has another name. The keys never change; names may."""

    name: str
    kind: Codec


class Part:
    """An object, as `{"part": tag, key: value, ...}`. `build` takes the attributes by name."""

    def __init__(self, tag: str, build: Callable[..., Any], /, **keys: Codec | Attribute) -> None:
        self.tag, self.build = tag, build
        self.keys = {
            key: kind if isinstance(kind, Attribute) else Attribute(key, kind)
            for key, kind in keys.items()
        }

    def write(self, value: Any) -> dict[str, Any]:
        written = {key: one.kind.write(getattr(value, one.name)) for key, one in self.keys.items()}
        return {"part": self.tag, **written}

    def read(self, written: Any) -> Any:
        if written["part"] != self.tag or written.keys() - {"part", *self.keys}:
            raise ValueError(f"this is no part '{self.tag}'")
        attributes = {
            one.name: one.kind.read(
                written.get(key) if isinstance(one.kind, Maybe) else written[key]
            )
            for key, one in self.keys.items()
        }
        return self.build(**attributes)


class OneOf:
    """Any of several parts: told apart by their class when written, and by their tag when read."""

    def __init__(self, *parts: Part) -> None:
        self.parts = list(parts)

    def write(self, value: Any) -> dict[str, Any]:
        return {part.build: part for part in self.parts}[type(value)].write(value)

    def read(self, written: Any) -> Any:
        return {part.tag: part for part in self.parts}[written["part"]].read(written)
