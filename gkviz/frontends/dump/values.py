"""The small languages inside a dump's lines: bracketed lists, literals, attributes and types."""

from __future__ import annotations

import functools
import math
import re
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from gkviz.ir import FUNCTION, MONAD, UNKNOWN, OtherType, TensorType, TupleType, Type
from gkviz.ir.errors import MAX_NESTING, MAX_NODES
from gkviz.ir.types import ITEMSIZE, numpy_dtype

_DTYPES = {"BFloat16": "bfloat16", "BF16": "bfloat16", "Bool": "bool"}
for _name in ITEMSIZE:
    if _match := re.fullmatch(r"(u?)(int|float)(\d+)", _name):
        _sign, _kind, _bits = _match.groups()
        _DTYPES[f"{_sign.upper()}{_kind.title()}{_bits}"] = _DTYPES[f"{(_sign or _kind[0]).upper()}{_bits}"] = _name

# The header flag by which a dump says that gkviz wrote it.
FORMAT_FLAG, FORMAT_VERSION = "gkviz_format", 1

# Starts an operand that stands for a free variable which the dump leaves open. The reason follows.
DOUBT = "%?"

_PUNCTUATION = re.compile(r'"(?:[^"\\]|\\.)*"|[][(){},]')
_NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|nan)")
_WRAPPED = re.compile(r"(\w+)\((.*)\)")
_TENSOR = re.compile(r"Tensor\(shape=\[([^]]*)\], dtype=(\w+), value=(.*)\)", re.DOTALL)
_EARLY_TENSOR = re.compile(r"(?:Ref\[)?Tensor[(\[](\w+)[])]+x(?:\[const vector\])?[(\[]([^])]*)[])]")


class Elided(NamedTuple):
    """A constant whose elements the dump left out."""

    type: TensorType


def escaped(name: str) -> str:
    """A name that no part of a dump can mistake for its own punctuation: other characters become `~2C` and the like."""
    return "".join(
        char
        if char.isalnum() or char in "_.-" or (not char.isascii() and char.isprintable())
        else "".join(f"~{byte:02X}" for byte in char.encode(errors="surrogatepass"))
        for char in name
    )


def unescaped(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(unescaped, value))
    return unquote(value.replace("~", "%"), errors="surrogatepass") if isinstance(value, str) else value


def spelled_dtype(dtype: str) -> str:
    return next((spelling for spelling, name in _DTYPES.items() if name == dtype), escaped(dtype))


def split(text: str) -> list[str]:
    """Split at the commas that no bracket or quote encloses."""
    pieces, start, depth = [], 0, 0
    for match in _PUNCTUATION.finditer(text):
        mark = match[0]
        if mark == ",":
            if not depth:
                pieces.append(text[start : match.start()].strip())
                start = match.end()
        elif mark in "([{":
            depth += 1
            if depth > MAX_NESTING:
                raise ValueError(f"brackets are nested past the limit of {MAX_NESTING}")
        elif mark in ")]}":
            depth -= 1
    if depth:
        raise ValueError("its brackets do not match")
    last = text[start:].strip()
    return [*pieces, last] if last else pieces


def attribute(text: str) -> Any:
    """A Python value. What is no number, list or dtype stays text."""
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    if text[:1] + text[-1:] in ("()", "[]"):
        return tuple(map(attribute, split(text[1:-1])))
    if len(text) > 1 and text[0] == text[-1] == '"':
        return text[1:-1]
    if (wrapped := _WRAPPED.fullmatch(text)) and wrapped[1] in _DTYPES:
        return np.array(attribute(wrapped[2]), _widest(_DTYPES[wrapped[1]])).item()
    words = {"true": True, "false": False, "null": None, "None": None}
    return words[text] if text in words else _DTYPES.get(text, text)


def _widest(dtype: str) -> str:
    return "float64" if "float" in dtype else dtype


@functools.lru_cache(maxsize=4096)
def attributes(text: str) -> dict[str, Any]:
    pairs = (entry.partition(":") for entry in split(text))
    return {name.strip(): attribute(value.strip()) for name, _, value in pairs}


def literal(text: str, type_: Type) -> Any:
    """An operand's value. Numbers become arrays, of the dtype that the text or the type line gives."""
    if tensor := _TENSOR.fullmatch(text):
        return _tensor(*tensor.groups())
    if text[:1] + text[-1:] in ("()", "[]"):
        pieces = split(text[1:-1])
        types = type_.items if isinstance(type_, TupleType) and len(type_.items) == len(pieces) else None
        return tuple(map(literal, pieces, types or [UNKNOWN] * len(pieces)))
    value = attribute(text)
    if not isinstance(value, int | float):
        return value
    if wrapped := _WRAPPED.fullmatch(text):
        return np.array(value, numpy_dtype(_DTYPES[wrapped[1]]))
    if isinstance(type_, TensorType) and type_.dtype in ITEMSIZE:
        return np.array(value, type_.dtype)
    return np.array(value, "float32" if isinstance(value, float) else None)


def _tensor(sizes: str, spelled_dtype: str, elements: str) -> Any:
    type_ = TensorType(map(int, split(sizes)), _dtype(spelled_dtype))
    if "..." in elements or "uninitialized" in elements or type_.dtype not in ITEMSIZE:
        return Elided(type_)
    words = elements.replace("[", " ").replace("]", " ").replace(",", " ").split()
    if len(words) != math.prod(type_.shape):
        raise ValueError(f"a {type_} constant has {len(words)} elements")
    if type_.dtype == "bool":
        return np.array([word in ("True", "true", "1") for word in words]).reshape(type_.shape)
    with np.errstate(over="ignore"):
        return np.array(words, _widest(type_.dtype)).astype(type_.dtype).reshape(type_.shape)


def _dtype(spelling: str) -> str:
    return _DTYPES.get(spelling, spelling.lower())


@functools.lru_cache(maxsize=4096)
def types(text: str) -> tuple[Type, ...]:
    """The types in `<Tensor[Float32], (4, 8)>, <UMonad, NoShape>`."""
    found: list[list[str]] = []
    for piece in split(text):
        if piece.startswith("<"):
            found.append([])
        if found:
            found[-1].append(piece.strip("<>"))
    return tuple(_type(*parts[:2]) for parts in found)


def _type(head: str, shape: str = "NoShape") -> Type:
    if early := _EARLY_TENSOR.fullmatch(head):
        head, shape = f"Tensor[{early[1]}]", f"({early[2]})"
    kind, _, inside = head.partition("[")
    inside = inside.removesuffix("]")
    if kind == "Ref":
        return _type(inside, shape)
    if kind == "Tensor" and shape.startswith("("):
        sizes = [int(size) for size in split(shape[1:-1])]
        dtype, _, layout = inside.partition(":")
        return TensorType(sizes, _dtype(dtype), unescaped(layout)) if min(sizes, default=0) >= -1 else UNKNOWN
    if kind in ("Tuple", "List") and (listed := re.fullmatch(r"(?:Tuple|List)Shape.(.*).", shape)):
        heads: list[str] = []
        for item in split(inside):
            repeated = re.fullmatch(r"(.*)\*(\d+)", item)
            heads += [repeated[1]] * min(int(repeated[2]), MAX_NODES) if repeated else [item]
        shapes = split(listed[1])
        return TupleType(tuple(map(_type, heads, shapes))) if len(heads) == len(shapes) else UNKNOWN
    if kind in ("Tensor", "Tuple", "List"):  # 1.0 and Lite print no shape for a tuple
        return UNKNOWN
    if kind in _DTYPES:
        return TensorType((), _DTYPES[kind])
    named = {"Func": FUNCTION, "UMonad": MONAD, "IOMonad": MONAD, "null": UNKNOWN, "unknown": UNKNOWN}
    return named.get(kind) or OtherType(kind)
