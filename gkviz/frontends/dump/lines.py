"""Cutting a dump into its header, its blocks and their statements."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from gkviz.frontends.dump import values
from gkviz.ir import UNKNOWN, OtherType, Source, Type
from gkviz.ir.errors import MAX_NODES, LineError

_ENTRY = re.compile(r"# ?IR entry *: @(.+)")
_PARAMETER = re.compile(r"(%para\d+)(_| = )(.*?) ?: (<.*?>)(?: +:.*)?")
_SUBGRAPH = re.compile(r"subgraph @(.+?)(?: parent: \[subgraph @.*\])?\((|%.*)\) \{")
_FLAG = re.compile(r"(\w+) ?:(.*)")
_STATEMENT = re.compile(
    r"  (?:%(\d+)\((.*?)\) = )?(call @[^(]+|\$\(.*?\)|%para[^(]+?|%\d+|[^\s(%$][^(]*?)(?:\[@.*?\])?\(", re.DOTALL
)
_TRAILER = re.compile(r"\) (?:\{instance name: |(?:primitive|cnode|cnode_primal)_attrs: \{)")
_PRIMITIVE_ATTRS = re.compile(r"primitive_attrs: \{(.*?)\}(?= cnode_(?:primal_)?attrs: \{|$)", re.DOTALL)
_BARE_TRAILER = re.compile(r"\) \{[\w ]+: ")  # 1.0 gives its attributes no label
_BARE_ATTRS = re.compile(r"\) (?:\{instance name: .*?\} )?\{(\w+: .*)\}", re.DOTALL)
_SCOPE = re.compile(r"# (?:Scope|Fullname with scope): \((.*)\)|: \(([^<>:]+/[^<>]*)\)")
_SOURCE = re.compile(r"# (?:inlined:)?In file (.+?):(\d+)[^/]*/(.*)/")
_STRING = OtherType("String")


@dataclass
class Statement:
    line: int
    number: str | None  # None for the return
    debug_name: str
    callee: str
    operands: list[str]
    attrs: dict[str, Any]
    operand_types: tuple[Type, ...]
    type: Type
    source: Source | None
    scope: str
    trailer: str  # all the attribute lists


@dataclass
class Block:
    line: int
    name: str
    flags: dict[str, Any]
    params: list[tuple[str, Type]]
    statements: list[Statement] = field(default_factory=list)


@dataclass
class Dump:
    entry: str
    is_early: bool  # 1.x or Lite
    params: list[tuple[str, Type]] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    last_line: int = 0
    is_own: bool = False  # gkviz wrote it
    has_bare_names: bool = False  # 1.0


@contextmanager
def at_line(line: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise LineError(line, str(error)) from None


def cut(text: str) -> Dump:
    numbered = [(number, line) for number, raw in enumerate(text.split("\n"), 1) if (line := raw.rstrip())]
    dump = Dump(_entry(*numbered[0]), numbered[0][1].startswith("#IR"), last_line=numbered[-1][0])
    lines = iter(numbered)
    flags: dict[str, Any] = {}
    param_types: tuple[Type, ...] = ()
    in_header = True
    for number, line in lines:
        with at_line(number):
            if header := _SUBGRAPH.fullmatch(line):
                names = [name for name in header[2].split(", ") if name]
                types = param_types if len(param_types) == len(names) else [UNKNOWN] * len(names)
                block = Block(number, header[1], flags, list(zip(names, types, strict=True)))
                block.statements += (_statement(group, dump) for group in _groups(lines, block, dump.last_line))
                dump.blocks.append(block)
                flags, param_types, in_header = {}, (), False
            elif line.startswith("%para"):
                if not (param := _PARAMETER.fullmatch(line)):
                    raise ValueError(_unreadable("parameter", number == dump.last_line))
                dump.params.append((f"{param[1]}_{param[3]}", values.types(param[4])[0]))
                dump.has_bare_names = param[2] != "_"
            elif line.startswith("# Parameters: "):
                param_types = values.types(line.partition("(")[2][:-1])
            elif line.startswith(("subgraph attr", "Total number of cnodes")):
                in_header = False
            elif line.startswith(("subgraph @", "  %")):
                raise ValueError(_unreadable("subgraph header", number == dump.last_line))
            elif (flag := _FLAG.fullmatch(line)) and not in_header:
                is_name = flag[1] in ("graph_kernel", "node_name")
                flags[flag[1]] = flag[2].strip() if is_name else values.attribute(flag[2].strip())
            elif flag and flag[1] == values.FORMAT_FLAG:
                if flag[2].strip() != str(values.FORMAT_VERSION):
                    raise ValueError(f"this dump has format {flag[2].strip()}, and needs a newer gkviz")
                dump.is_own = True
    return dump


def _unreadable(what: str, is_last: bool) -> str:
    return f"the file ends inside a {what}; it looks truncated" if is_last else f"this is not a valid {what}"


def _entry(number: int, line: str) -> str:
    if not (entry := _ENTRY.fullmatch(line)):
        raise LineError(number, "this is neither a MindSpore graph dump ('# IR entry: ...') nor composite-kernel JSON")
    return entry[1]


def _groups(lines: Iterator[tuple[int, str]], block: Block, last_line: int) -> list[list[tuple[int, str]]]:
    """Each statement of a block, with the lines that belong to it."""
    groups: list[list[tuple[int, str]]] = []
    for number, line in lines:
        if line == "}":
            return groups
        if line.startswith("subgraph "):
            raise LineError(number, f"subgraph @{block.name} has no closing brace")
        if not groups or (line.startswith("  ") and line[2] not in " [.#"):
            groups.append([])
        if len(groups) > MAX_NODES:
            raise LineError(number, f"the program is past the limit of {MAX_NODES:,} nodes")
        groups[-1].append((number, line))
    raise LineError(last_line, f"the file ends inside subgraph @{block.name}; it looks truncated")


def _statement(group: list[tuple[int, str]], dump: Dump) -> Statement:
    number, text = group[0]
    type_lines: list[tuple[int, str]] = []
    source, scope = None, ""
    for line_number, line in group[1:]:
        note = line.lstrip()
        if found := _SCOPE.fullmatch(note):
            scope = found[1] or found[2] or ""
        elif note.startswith("#"):
            # A call stack lists the outermost frame first. The user's own last frame says most.
            if (found := _SOURCE.fullmatch(note)) and not (source and "site-packages" in found[1]):
                source = Source(found[1], int(found[2]), found[3].strip())
        elif note.startswith(": "):
            type_lines.append((line_number, note))
        elif type_lines:  # a tuple's type can quote a tensor literal too
            type_lines[-1] = (type_lines[-1][0], type_lines[-1][1] + line)
        else:
            text += "\n" + line  # a tensor literal of rank 2 or more
    operand_types: tuple[Type, ...] = ()
    results: tuple[Type, ...] = ()
    for type_line in type_lines[:1]:
        with at_line(type_line[0]):
            given, _, made = type_line[1][3:-1].partition(") -> (")
            operand_types, results = values.types(given), values.types(made)
    with at_line(number):
        head, trailer = _STATEMENT.match(text), _TRAILER.search(text)
        bare = _BARE_TRAILER.search(text) if dump.is_early else None
        trailer = trailer or bare
        if not head or not (trailer or text.endswith(")")):
            raise ValueError("this is not a valid node")
        operands = _operands(text[head.end() : trailer.start() if trailer else -1], operand_types)
        written = _PRIMITIVE_ATTRS.search(text, trailer.start()) if trailer else None
        written = written or (bare and _BARE_ATTRS.fullmatch(text, bare.start()))
        attrs = values.attributes(written[1]) if written else {}
    if len(operand_types) != len(operands):
        operand_types = (UNKNOWN,) * len(operands)
    type_ = results[0] if results else UNKNOWN
    return Statement(
        number,
        head[1],
        head[2] or "",
        head[3],
        operands,
        attrs,
        operand_types,
        type_,
        source,
        scope,
        text[trailer.start() :] if trailer else "",
    )


def _operands(text: str, types: tuple[Type, ...]) -> list[str]:
    if _STRING not in types or '"' in text:
        return values.split(text)
    # 2.0 does not quote strings, so only the type line shows where one ends.
    other = r"(%\d+|%para[^,]+|\$\(.*?\)|Tensor\(.*?\)|\([^()]*\)|[\w.+-]+)"
    operands = []
    for this, following in zip(types, (*types[1:], None), strict=True):
        ahead = "$" if following is None else ", " if following == _STRING else f", (?={other}(?:, |$))"
        if not (found := re.match(("(.*?)" if this == _STRING else other) + ahead, text, re.DOTALL)):
            raise ValueError("its operands do not match its type line")
        operands.append(f'"{found[1]}"' if this == _STRING else found[1])
        text = text[found.end() :]
    return operands
