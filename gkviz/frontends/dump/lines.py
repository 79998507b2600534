"""Cutting a dump into its header, its blocks and their statements."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gkviz.frontends.dump import values
from gkviz.ir import UNKNOWN, OtherType, Source, Type
from gkviz.ir.errors import MAX_NODES, LineError

# `# IR entry: @construct_1`
_ENTRY = re.compile(r"# ?IR entry *: @(.+)")
# `%para1_x : <Tensor[Float32], (4, 8)>`. 1.0 writes `%para1 = x`.
_PARAMETER = re.compile(r"(?P<number>%para\d+)(?P<separator>_| = )(?P<name>.*?) ?: (?P<type><.*?>)(?: +:.*)?")
# `subgraph @body_2 parent: [subgraph @construct_1](%para2_x) {`
_SUBGRAPH = re.compile(r"subgraph @(?P<name>.+?)(?: parent: \[subgraph @.*\])?\((?P<params>|%.*)\) \{")
_FLAG = re.compile(r"(\w+) ?:(.*)")
# A statement up to its first operand, as in `  %3(y) = Add(`.
_STATEMENT = re.compile(
    r"  (?:%(?P<number>\d+)\((?P<debug_name>.*?)\) = )?"  # a return has neither
    # A graph, a free variable, a parameter, a node or a primitive.
    r"(?P<callee>call @[^(]+|\$\(.*?\)|%para[^(]+?|%\d+|[^\s(%$][^(]*?)"
    r"(?:\[@.*?\])?\(",
    re.DOTALL,
)
# The end of the operands, where attribute lists follow them.
_TRAILER = re.compile(r"\) (?:\{instance name: |(?:primitive|cnode|cnode_primal)_attrs: \{)")
_PRIMITIVE_ATTRS = re.compile(r"primitive_attrs: \{(.*?)\}(?= cnode_(?:primal_)?attrs: \{|$)", re.DOTALL)
_BARE_TRAILER = re.compile(r"\) \{[\w ]+: ")  # 1.0 gives its attributes no label
_BARE_ATTRS = re.compile(r"\) (?:\{instance name: .*?\} )?\{(\w+: .*)\}", re.DOTALL)
_SCOPE = re.compile(r"# (?:Scope|Fullname with scope): \((.*)\)|: \(([^<>:]+/[^<>]*)\)")
_SOURCE = re.compile(r"# (?:inlined:)?In file (?P<file>.+?):(?P<line>\d+)[^/]*/(?P<text>.*)/")
_STRING = OtherType("String")
_NON_STRING_OPERAND = r"(%\d+|%para[^,]+|\$\(.*?\)|Tensor\(.*?\)|\([^()]*\)|[\w.+-]+)"
_NAME_FLAGS = ("graph_kernel", "node_name")  # their values stay text, even if they look like numbers


class _Line(NamedTuple):
    number: int
    text: str


@dataclass
class Statement:
    """One node of a subgraph. Its callee and its operands are still text."""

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
    """One subgraph."""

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

    def params_of(self, block: Block) -> list[tuple[str, Type]]:
        """The entry's parameters are listed at the top of the file, and another graph's in its header."""
        return self.params if block.name == self.entry else block.params


@contextmanager
def at_line(line: int) -> Iterator[None]:
    """Report what parsing raises as a fault of this line."""
    try:
        yield
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise LineError(line, str(error)) from None


def cut(text: str) -> Dump:
    """Parse the text of a dump, which is not blank. A fault raises a LineError."""
    numbered = [_Line(number, line.rstrip()) for number, line in enumerate(text.split("\n"), start=1) if line.strip()]
    first = numbered[0]
    dump = Dump(_entry_name(first), is_early=first.text.startswith("#IR"), last_line=numbered[-1].number)
    lines = iter(numbered)
    # A subgraph's flags and the types of its parameters come before its header.
    flags: dict[str, Any] = {}
    param_types: tuple[Type, ...] = ()
    in_file_header = True
    for number, line in lines:
        with at_line(number):
            if header := _SUBGRAPH.fullmatch(line):
                block = Block(number, header["name"], flags, _block_params(header["params"], param_types))
                for group in _statement_groups(lines, block, dump.last_line):
                    block.statements.append(_statement(group, dump))
                dump.blocks.append(block)
                flags, param_types = {}, ()
                in_file_header = False
            elif line.startswith("%para"):
                param = _PARAMETER.fullmatch(line)
                if param is None:
                    raise _unreadable("parameter", is_last_line=number == dump.last_line)
                dump.params.append((f"{param['number']}_{param['name']}", values.types(param["type"])[0]))
                dump.has_bare_names = param["separator"] != "_"
            elif line.startswith("# Parameters: "):
                param_types = values.types(line.partition("(")[2][:-1])
            elif line.startswith(("subgraph attr", "Total number of cnodes")):
                in_file_header = False
            elif line.startswith(("subgraph @", "  %")):
                raise _unreadable("subgraph header", is_last_line=number == dump.last_line)
            elif flag := _FLAG.fullmatch(line):
                name, value = flag[1], flag[2].strip()
                if not in_file_header:
                    flags[name] = value if name in _NAME_FLAGS else values.attribute(value)
                elif name == values.FORMAT_FLAG:
                    if value != str(values.FORMAT_VERSION):
                        raise ValueError(f"this dump has format {value}, and needs a newer gkviz")
                    dump.is_own = True
    return dump


def _unreadable(what: str, *, is_last_line: bool) -> ValueError:
    if is_last_line:
        return ValueError(f"the file ends inside a {what}; it looks truncated")
    return ValueError(f"this is not a valid {what}")


def _entry_name(line: _Line) -> str:
    entry = _ENTRY.fullmatch(line.text)
    if entry is None:
        raise LineError(
            line.number, "this is neither a MindSpore graph dump ('# IR entry: ...') nor composite-kernel JSON"
        )
    return entry[1]


def _block_params(text: str, types: tuple[Type, ...]) -> list[tuple[str, Type]]:
    """The parameters in a subgraph's header, with `types` if there is one for each."""
    names = [name for name in text.split(", ") if name]
    if len(types) != len(names):
        types = (UNKNOWN,) * len(names)
    return list(zip(names, types, strict=True))


def _statement_groups(lines: Iterator[_Line], block: Block, last_line: int) -> list[list[_Line]]:
    """The lines of each statement of a block. It consumes `lines` up to the block's closing brace."""
    groups: list[list[_Line]] = []
    for line in lines:
        number, text = line
        if text == "}":
            return groups
        if text.startswith("subgraph "):
            raise LineError(number, f"subgraph @{block.name} has no closing brace")
        # A statement is indented by two spaces. So may a comment be, or a row of a tensor literal.
        starts_statement = text.startswith("  ") and text[2] not in " [.#"
        if starts_statement or not groups:
            groups.append([])
        if len(groups) > MAX_NODES:
            raise LineError(number, f"the program is past the limit of {MAX_NODES:,} nodes")
        groups[-1].append(line)
    raise LineError(last_line, f"the file ends inside subgraph @{block.name}; it looks truncated")


def _statement(group: list[_Line], dump: Dump) -> Statement:
    """Parse a node's own line, and the types, the scope and the source that follow it."""
    number, text = group[0]
    type_lines: list[_Line] = []
    source, scope = None, ""
    for line_number, line in group[1:]:
        note = line.lstrip()
        if found := _SCOPE.fullmatch(note):
            scope = found[1] or found[2] or ""
        elif note.startswith("#"):
            source = _deeper_source(source, note)
        elif note.startswith(": "):
            type_lines.append(_Line(line_number, note))
        elif type_lines:  # a tuple's type can quote a tensor literal too
            type_lines[-1] = _Line(type_lines[-1].number, type_lines[-1].text + line)
        else:
            text += "\n" + line  # a tensor literal of rank 2 or more
    operand_types, type_ = _signature(type_lines[0]) if type_lines else ((), UNKNOWN)

    with at_line(number):
        head = _STATEMENT.match(text)
        trailer_start, attrs_text = _find_trailer(text, is_early=dump.is_early)
        if head is None or trailer_start is None:
            raise ValueError("this is not a valid node")
        operands = _operands(text[head.end() : trailer_start], operand_types)
        attrs = values.attributes(attrs_text) if attrs_text else {}
    if len(operand_types) != len(operands):
        operand_types = (UNKNOWN,) * len(operands)
    return Statement(
        line=number,
        number=head["number"],
        debug_name=head["debug_name"] or "",
        callee=head["callee"],
        operands=operands,
        attrs=attrs,
        operand_types=operand_types,
        type=type_,
        source=source,
        scope=scope,
        trailer=text[trailer_start + 1 :],
    )


def _deeper_source(source: Source | None, comment: str) -> Source | None:
    """`source`, or the frame in `comment`. A stack lists the outermost first, and the user's own last says most."""
    frame = _SOURCE.fullmatch(comment)
    if frame is None or (source is not None and "site-packages" in frame["file"]):
        return source
    return Source(frame["file"], int(frame["line"]), frame["text"].strip())


def _signature(line: _Line) -> tuple[tuple[Type, ...], Type]:
    """The types of the operands and of the result, from `: (<operand>, ...) -> (<result>)`."""
    with at_line(line.number):
        given, _, made = line.text[len(": (") : -len(")")].partition(") -> (")
        operand_types, results = values.types(given), values.types(made)
    return operand_types, results[0] if results else UNKNOWN


def _find_trailer(text: str, *, is_early: bool) -> tuple[int | None, str]:
    """Where the bracket that closes a statement's operands is, if anywhere, and the text of the op's attributes."""
    bare = _BARE_TRAILER.search(text) if is_early else None
    trailer = _TRAILER.search(text) or bare
    if trailer is None:
        return (len(text) - 1 if text.endswith(")") else None), ""
    attrs = _PRIMITIVE_ATTRS.search(text, trailer.start())
    if attrs is None and bare is not None:
        attrs = _BARE_ATTRS.fullmatch(text, bare.start())
    return trailer.start(), attrs[1] if attrs else ""


def _operands(text: str, types: tuple[Type, ...]) -> list[str]:
    """The text of each operand, with strings in quotes."""
    if _STRING not in types or '"' in text:
        return values.split(text)
    # 2.0 does not quote strings, so only the type line shows where one ends.
    operands = []
    for type_, next_type in zip(types, (*types[1:], None), strict=True):
        operand = "(.*?)" if type_ == _STRING else _NON_STRING_OPERAND
        if next_type is None:
            end = "$"
        elif next_type == _STRING:
            end = ", "
        else:
            end = f", (?={_NON_STRING_OPERAND}(?:, |$))"
        found = re.match(operand + end, text, re.DOTALL)
        if found is None:
            raise ValueError("its operands do not match its type line")
        operands.append(f'"{found[1]}"' if type_ == _STRING else found[1])
        text = text[found.end() :]
    return operands
