"""Working out what the bare names in a dump refer to, and respelling them as 2.10 would.

1.0 numbers only the entry's parameters. It writes a parameter of an enclosing graph like one of its own, and any node
of an enclosing graph as `%0`. 1.0, Lite and 2.0 call a parameter by its name alone, as if it were a primitive.
"""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from gkviz.frontends.dump import values
from gkviz.frontends.dump.lines import Block, Dump, Statement, at_line
from gkviz.frontends.normalise import canonical_name
from gkviz.ir import FUNCTION, UNKNOWN, Type
from gkviz.ir.words import listing
from gkviz.ops import OPS

_BRANCH = re.compile(r"[\d_]*[✓✗↓⤾⥁]")  # such a graph is a piece of the function around it
_METHOD = re.compile(r"[\d_]*construct(_wrapper)?\.\d+")
_OPTIMISED = "check_set_strategy_valid_once_only"  # a flag from the stage that also lifts closures


def respell(dump: Dump) -> None:
    names = {text.partition("_")[2] for block in dump.blocks for text, _ in block.params}
    if dump.has_bare_names or any(one.callee in names for block in dump.blocks for one in block.statements):
        _Scopes(dump).respell()


def _doubt(cause: str) -> str:
    return values.DOUBT + cause


def _uses(statement: Statement) -> list[tuple[str, Type]]:
    """The callee and the operands."""
    callee = statement.callee.removeprefix("call ")
    is_typed = statement.type != UNKNOWN
    return [(callee, FUNCTION if is_typed else UNKNOWN), *zip(statement.operands, statement.operand_types, strict=True)]


def _dominators(entry: str, named: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """For each graph that the entry reaches, the nearest one that every way to it passes through."""
    rank, order, users = {entry: 0}, [entry], defaultdict(list)
    for graph in order:  # breadth first, so that a graph's dominators all come before it
        for used in named.get(graph, ()):
            users[used].append(graph)
            if used not in rank:
                rank[used] = len(order)
                order.append(used)
    nearest = {graph: users[graph][0] for graph in order[1:]}
    settled = False
    while not settled:
        settled = True
        for graph, before in nearest.items():
            common = before
            for user in users[graph]:
                while user != common:
                    user, common = (nearest[user], common) if rank[user] > rank[common] else (user, nearest[common])
            nearest[graph], settled = common, settled and common == before
    return nearest


class _Scopes:
    def __init__(self, dump: Dump) -> None:
        self.dump = dump
        self.blocks = {block.name: block for block in dump.blocks}
        named = {
            block.name: [text[1:] for one in block.statements for text, _ in _uses(one) if text[:1] == "@"]
            for block in dump.blocks
        }
        self.parents = _dominators(dump.entry, named)
        self.may_capture_nodes = dump.has_bare_names and not self._is_lifted()
        self.params: dict[tuple[str, str], list[str]] = defaultdict(list)  # by graph and name
        numbers = itertools.count(len(dump.params) + 1)
        for block in dump.blocks:
            block.params = [
                (f"%para{next(numbers)}{text.removeprefix('%para')}" if text.startswith("%para_") else text, type_)
                for text, type_ in block.params
            ]
            for text, _ in dump.params if block.name == dump.entry else block.params:
                self.params[block.name, text.partition("_")[2]].append(text)

    def _is_lifted(self) -> bool:
        """Whether closures have been turned into plain functions."""
        for block in self.dump.blocks:
            own = {text for text, _ in block.params}
            texts = (text for statement in block.statements for text, _ in _uses(statement))
            if block.name != self.dump.entry and any(text.startswith("%para") and text not in own for text in texts):
                return False
        return any(_OPTIMISED in block.flags for block in self.dump.blocks)

    def respell(self) -> None:
        for block in self.dump.blocks:
            zero = self._meaning_of_zero(block)
            for position, statement in enumerate(block.statements):
                with at_line(statement.line):
                    callee, *statement.operands = (
                        self._respelled(block, position, text, type_, zero) for text, type_ in _uses(statement)
                    )
                if callee.startswith("%"):
                    statement.callee = callee
                elif statement.number and canonical_name(callee) not in OPS:
                    statement.callee = self._parameter(block, callee) or statement.callee

    def _respelled(self, block: Block, position: int, text: str, type_: Type, zero: str) -> str:
        if text.startswith("%para_"):
            if not (found := self._parameter(block, text.removeprefix("%para_"))):
                raise ValueError(f"the parameter {text} is not declared")
            return found
        if text != "%0" or not self.dump.has_bare_names or block.name not in self.parents:
            return text
        if position and type_ == block.statements[0].type:
            return zero
        return _doubt(f"{block.name} uses a node of an enclosing graph, and the dump does not say which")

    def _enclosing(self, block: Block) -> Iterator[Block]:
        name = block.name
        while name in self.parents:
            name = self.parents[name]
            yield self.blocks[name]

    def _parameter(self, block: Block, name: str) -> str:
        """A branch sees the nearest parameter of its own function. Beyond that function, the nesting is not known."""
        found: list[tuple[str, str]] = []
        is_inside = True
        for scope in itertools.chain([block], self._enclosing(block)):
            # 1.0 uses the entry's parameters by number, so a name means one of those only if it is called.
            if not (found and scope.name == self.dump.entry):
                found += ((scope.name, text) for text in self.params.get((scope.name, name), ()))
            if found and is_inside:
                break
            is_inside = is_inside and bool(_BRANCH.match(scope.name))
        if len(found) > 1:
            owners = listing(dict.fromkeys(owner for owner, _ in found))
            return _doubt(
                f"{len(found)} parameters of {owners} are named {name}, and the dump does not say which is meant"
            )
        return found[0][1] if found else ""

    def _meaning_of_zero(self, block: Block) -> str:
        """Of a `%0` with the type of the graph's first node. A sole use is of that node, or it would not be listed."""
        if not self.may_capture_nodes or not block.statements or _METHOD.fullmatch(block.name):
            return "%0"
        type_ = block.statements[0].type
        if sum(use == ("%0", type_) for statement in block.statements[1:] for use in _uses(statement)) < 2:
            return "%0"
        for scope in self._enclosing(block):
            ends_in_a_node = scope.statements[-1].operands == [f"%{len(scope.statements) - 2}"]
            if any(statement.type == type_ for statement in scope.statements[: -1 - ends_in_a_node]):
                return _doubt(f"the dump does not say whether %0 in {block.name} is its own or a node of {scope.name}")
        return "%0"
