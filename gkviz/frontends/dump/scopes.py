"""Working out what the bare names in a dump refer to, and respelling them as 2.10 would.

1.0 numbers only the entry's parameters. It writes a parameter of an enclosing graph like one of its own, and any node
of an enclosing graph as `%0`. 1.0, Lite and 2.0 call a parameter by its name alone, as if it were a primitive.
"""

from __future__ import annotations

import functools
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
    """Rewrite the bare names in `dump` in place. One that stays ambiguous becomes an operand that says why."""
    if dump.has_bare_names or _calls_a_parameter_by_name(dump):
        _Scopes(dump).respell()


def _calls_a_parameter_by_name(dump: Dump) -> bool:
    names = {_name_of(text) for block in dump.blocks for text, _ in block.params}
    return any(statement.callee in names for block in dump.blocks for statement in block.statements)


def _name_of(parameter: str) -> str:
    """`x` for `%para3_x`."""
    return parameter.partition("_")[2]


def _ambiguous(cause: str) -> str:
    return values.AMBIGUOUS + cause


def _uses(statement: Statement) -> list[tuple[str, Type]]:
    """The text and the type of the callee, and then of each operand."""
    callee = statement.callee.removeprefix("call ")
    is_typed = statement.type != UNKNOWN
    return [(callee, FUNCTION if is_typed else UNKNOWN), *zip(statement.operands, statement.operand_types, strict=True)]


def _used_texts(block: Block) -> Iterator[str]:
    for statement in block.statements:
        for text, _ in _uses(statement):
            yield text


def _immediate_dominators(entry: str, successors: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """For each graph that the entry reaches, the nearest one that every way to it passes through."""
    order = [entry]
    rank = {entry: 0}
    predecessors = defaultdict(list)
    for graph in order:  # breadth first, so that a graph's dominators all come before it
        for used in successors.get(graph, ()):
            predecessors[used].append(graph)
            if used not in rank:
                rank[used] = len(order)
                order.append(used)
    dominators = {graph: predecessors[graph][0] for graph in order[1:]}

    def common_dominator(one: str, other: str) -> str:
        while one != other:
            if rank[one] > rank[other]:
                one = dominators[one]
            else:
                other = dominators[other]
        return one

    has_changed = True
    while has_changed:
        has_changed = False
        for graph in order[1:]:
            common = functools.reduce(common_dominator, predecessors[graph], dominators[graph])
            if common != dominators[graph]:
                dominators[graph] = common
                has_changed = True
    return dominators


class _Scopes:
    """The nesting of a dump's graphs. A graph is taken to lie inside its immediate dominator."""

    def __init__(self, dump: Dump) -> None:
        self.dump = dump
        self.blocks = {block.name: block for block in dump.blocks}
        used_graphs = {
            block.name: [text.removeprefix("@") for text in _used_texts(block) if text.startswith("@")]
            for block in dump.blocks
        }
        self.parents = _immediate_dominators(dump.entry, used_graphs)
        self.may_capture_nodes = dump.has_bare_names and not self._is_lifted()
        self._number_parameters()
        self.params: dict[tuple[str, str], list[str]] = defaultdict(list)  # by graph and name
        for block in dump.blocks:
            for text, _ in dump.params_of(block):
                self.params[block.name, _name_of(text)].append(text)

    def _number_parameters(self) -> None:
        """Respell each `%para_x` that a subgraph declares as `%para7_x`, counting on from the entry's."""
        numbers = itertools.count(len(self.dump.params) + 1)
        for block in self.dump.blocks:
            for position, (text, type_) in enumerate(block.params):
                if text.startswith("%para_"):
                    block.params[position] = (f"%para{next(numbers)}_{_name_of(text)}", type_)

    def _is_lifted(self) -> bool:
        """Whether closures have been turned into plain functions."""
        for block in self.dump.blocks:
            own = {text for text, _ in block.params}
            captures = any(text.startswith("%para") and text not in own for text in _used_texts(block))
            if captures and block.name != self.dump.entry:
                return False
        return any(_OPTIMISED in block.flags for block in self.dump.blocks)

    def respell(self) -> None:
        for block in self.dump.blocks:
            zero = self._meaning_of_zero(block)
            for position, statement in enumerate(block.statements):
                with at_line(statement.line):
                    uses = [self._respelled(block, position, text, type_, zero) for text, type_ in _uses(statement)]
                callee, statement.operands = uses[0], uses[1:]
                if callee.startswith("%"):
                    statement.callee = callee
                elif statement.number and canonical_name(callee) not in OPS:
                    statement.callee = self._parameter(block, callee) or statement.callee

    def _respelled(self, block: Block, position: int, text: str, type_: Type, zero: str) -> str:
        """One use by the statement at `position`. `zero` is what `_meaning_of_zero` gives for the block."""
        if text.startswith("%para_"):
            found = self._parameter(block, _name_of(text))
            if not found:
                raise ValueError(f"the parameter {text} is not declared")
            return found
        if text != "%0" or not self.dump.has_bare_names or block.name not in self.parents:
            return text
        if position > 0 and type_ == block.statements[0].type:
            return zero
        return _ambiguous(f"{block.name} uses a node of an enclosing graph, and the dump does not say which")

    def _enclosing(self, block: Block) -> Iterator[Block]:
        """The graphs around a block, from the innermost."""
        name = block.name
        while name in self.parents:
            name = self.parents[name]
            yield self.blocks[name]

    def _parameter(self, block: Block, name: str) -> str:
        """The parameter that `name` means in `block`, or "" if there is none.

        A branch sees the nearest parameter of its own function. Beyond that function the nesting is not known, so
        several parameters of that name are ambiguous.
        """
        found: list[tuple[str, str]] = []  # each candidate's graph and text
        in_own_function = True
        for scope in itertools.chain([block], self._enclosing(block)):
            # 1.0 uses the entry's parameters by number, so a name means one of those only if it is called.
            if not (found and scope.name == self.dump.entry):
                found += ((scope.name, text) for text in self.params.get((scope.name, name), ()))
            if found and in_own_function:
                break
            in_own_function = in_own_function and bool(_BRANCH.match(scope.name))
        if len(found) > 1:
            owners = listing(dict.fromkeys(owner for owner, _ in found))
            return _ambiguous(
                f"{len(found)} parameters of {owners} are named {name}, and the dump does not say which is meant"
            )
        return found[0][1] if found else ""

    def _meaning_of_zero(self, block: Block) -> str:
        """What a `%0` means that has the type of the graph's first node: that node, or else it is ambiguous."""
        if not self.may_capture_nodes or not block.statements or _METHOD.fullmatch(block.name):
            return "%0"
        type_ = block.statements[0].type
        use_count = sum(_uses(statement).count(("%0", type_)) for statement in block.statements[1:])
        if use_count < 2:  # a sole use is of the first node, or the dump would not list that node
            return "%0"
        for scope in self._enclosing(block):
            nodes, ret = scope.statements[:-1], scope.statements[-1]
            returns_last_node = ret.operands == [f"%{len(nodes) - 1}"]
            capturable = nodes[:-1] if returns_last_node else nodes
            if any(node.type == type_ for node in capturable):
                return _ambiguous(
                    f"the dump does not say whether %0 in {block.name} is its own or a node of {scope.name}"
                )
        return "%0"
