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

# MindSpore's spellings of each dtype. The first is the one that gkviz writes.
_SPELLINGS = {
    "bool": ("Bool",),
    "int8": ("Int8", "I8"),
    "int16": ("Int16", "I16"),
    "int32": ("Int32", "I32"),
    "int64": ("Int64", "I64"),
    "uint8": ("UInt8", "U8"),
    "uint16": ("UInt16", "U16"),
    "uint32": ("UInt32", "U32"),
    "uint64": ("UInt64", "U64"),
    "float16": ("Float16", "F16"),
    "bfloat16": ("BFloat16", "BF16"),
    "float32": ("Float32", "F32"),
    "float64": ("Float64", "F64"),
}
_DTYPES = {spelling: dtype for dtype, spellings in _SPELLINGS.items() for spelling in spellings}
_WORDS = {"true": True, "false": False, "null": None, "None": None}
_NAMED_TYPES = {"Func": FUNCTION, "UMonad": MONAD, "IOMonad": MONAD, "null": UNKNOWN, "unknown": UNKNOWN}

# The header flag by which a dump says that gkviz wrote it.
FORMAT_FLAG = "gkviz_format"
FORMAT_VERSION = 1

# Starts an operand that stands for a free variable which the dump leaves open. The reason follows.
AMBIGUOUS = "%?"

_PUNCTUATION = re.compile(r'"(?:[^"\\]|\\.)*"|[][(){},]')  # a quoted string, a bracket or a comma
_NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|nan)")
_WRAPPED = re.compile(r"(\w+)\((.*)\)")  # a number in its dtype, as in `I64(3)`
_TENSOR = re.compile(r"Tensor\(shape=\[([^]]*)\], dtype=(\w+), value=(.*)\)", re.DOTALL)
# A tensor's type before 2.0, as in `Tensor(F32)x[4, 8]`.
_EARLY_TENSOR = re.compile(r"(?:Ref\[)?Tensor[(\[](\w+)[])]+x(?:\[const vector\])?[(\[]([^])]*)[])]")


class Elided(NamedTuple):
    """A constant whose elements the dump left out."""

    type: TensorType


def escaped(name: str) -> str:
    """A name that no part of a dump can mistake for its own punctuation: other characters become `~2C` and the like."""
    return "".join(_escaped_character(char) for char in name)


def _escaped_character(char: str) -> str:
    if char.isalnum() or char in "_.-" or (not char.isascii() and char.isprintable()):
        return char
    return "".join(f"~{byte:02X}" for byte in char.encode(errors="surrogatepass"))


def unescaped(value: Any) -> Any:
    """The inverse of `escaped`, on a string or on those in a tuple. Any other value stays as it is."""
    if type(value) is tuple:
        return tuple(map(unescaped, value))
    return unquote(value.replace("~", "%"), errors="surrogatepass") if isinstance(value, str) else value


def spelled_dtype(dtype: str) -> str:
    return _SPELLINGS[dtype][0] if dtype in _SPELLINGS else escaped(dtype)


def split(text: str) -> list[str]:
    """Split at the commas that no bracket or quote encloses."""
    pieces, start, depth = [], 0, 0
    for match in _PUNCTUATION.finditer(text):
        mark = match[0]
        if mark == ",":
            if depth == 0:
                pieces.append(text[start : match.start()].strip())
                start = match.end()
        elif mark in "([{":
            depth += 1
            if depth > MAX_NESTING:
                raise ValueError(f"brackets are nested past the limit of {MAX_NESTING}")
        elif mark in ")]}":
            depth -= 1
    if depth != 0:
        raise ValueError("its brackets do not match")
    last = text[start:].strip()
    return [*pieces, last] if last else pieces


def attribute(text: str) -> Any:
    """A Python value. What is no number, list or dtype stays text."""
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    if _is_list(text):
        return tuple(map(attribute, split(text[1:-1])))
    if len(text) > 1 and text.startswith('"') and text.endswith('"'):
        return text[1:-1]
    wrapped = _WRAPPED.fullmatch(text)
    if wrapped and wrapped[1] in _DTYPES:
        return np.array(attribute(wrapped[2]), _widest(_DTYPES[wrapped[1]])).item()
    if text in _WORDS:
        return _WORDS[text]
    return _DTYPES.get(text, text)


def _is_list(text: str) -> bool:
    return (text[:1], text[-1:]) in (("(", ")"), ("[", "]"))


def _widest(dtype: str) -> str:
    """The dtype that text is parsed in, so that a float is rounded to its own dtype from all of its digits."""
    return "float64" if "float" in dtype else dtype


@functools.lru_cache(maxsize=4096)
def attributes(text: str) -> dict[str, Any]:
    """The entries of `axis: (0), keep_dims: true`. The dict is cached, so it must not be changed."""
    pairs = (entry.partition(":") for entry in split(text))
    return {name.strip(): attribute(value.strip()) for name, _, value in pairs}


def literal(text: str, type_: Type) -> Any:
    """An operand's value. Numbers become arrays, of the dtype that the text or the type line gives."""
    if tensor := _TENSOR.fullmatch(text):
        return _tensor(*tensor.groups())
    if _is_list(text):
        pieces = split(text[1:-1])
        if isinstance(type_, TupleType) and len(type_.items) == len(pieces):
            return tuple(map(literal, pieces, type_.items))
        return tuple(literal(piece, UNKNOWN) for piece in pieces)
    value = attribute(text)
    if not isinstance(value, int | float):
        return value
    if wrapped := _WRAPPED.fullmatch(text):
        return np.array(value, numpy_dtype(_DTYPES[wrapped[1]]))
    if isinstance(type_, TensorType) and type_.dtype in ITEMSIZE:
        return np.array(value, type_.dtype)
    return np.array(value, "float32" if isinstance(value, float) else None)


def _tensor(sizes: str, spelled_dtype: str, elements: str) -> Any:
    """The array of a tensor literal, or Elided if the dump does not give all of its elements."""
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
    found: list[list[str]] = []  # for each type, its comma-separated parts: a head, and perhaps a shape and more
    for piece in split(text):
        if piece.startswith("<"):
            found.append([])
        if found:
            found[-1].append(piece.strip("<>"))
    return tuple(_type(*parts[:2]) for parts in found)


def _type(head: str, shape: str = "NoShape") -> Type:
    """The type with a head such as `Tensor[Float32]` and a shape such as `(4, 8)`."""
    early = _EARLY_TENSOR.fullmatch(head)
    if early:
        head, shape = f"Tensor[{early[1]}]", f"({early[2]})"
    kind, _, inside = head.partition("[")
    inside = inside.removesuffix("]")
    if kind == "Ref":
        return _type(inside, shape)
    if kind == "Tensor":
        return _tensor_type(inside, shape)
    if kind in ("Tuple", "List"):
        return _tuple_type(inside, shape)
    if kind in _DTYPES:
        return TensorType((), _DTYPES[kind])
    return _NAMED_TYPES.get(kind) or OtherType(kind)


def _tensor_type(element: str, shape: str) -> Type:
    """`element` is the dtype, and in gkviz's own dumps it may go on with `:layout`."""
    if not shape.startswith("("):
        return UNKNOWN
    sizes = [int(size) for size in split(shape[1:-1])]
    if min(sizes, default=0) < -1:  # -1 is an unknown size, and -2 an unknown rank
        return UNKNOWN
    dtype, _, layout = element.partition(":")
    return TensorType(sizes, _dtype(dtype), unescaped(layout))


def _tuple_type(items: str, shape: str) -> Type:
    """`items` lists the heads, with `Int64*3` for three alike, and `shape` is as in `TupleShape((4), (8))`."""
    listed = re.fullmatch(r"(?:Tuple|List)Shape.(.*).", shape)
    if listed is None:  # 1.0 and Lite print no shape for a tuple
        return UNKNOWN
    heads: list[str] = []
    for item in split(items):
        repeated = re.fullmatch(r"(.*)\*(\d+)", item)
        if repeated:
            heads += [repeated[1]] * min(int(repeated[2]), MAX_NODES)
        else:
            heads.append(item)
    shapes = split(listed[1])
    if len(heads) != len(shapes):
        return UNKNOWN
    return TupleType(tuple(map(_type, heads, shapes)))
