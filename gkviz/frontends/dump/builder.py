"""Linking a dump's statements into a program."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from gkviz.frontends import composite
from gkviz.frontends.dump import values
from gkviz.frontends.dump.lines import Block, Dump, Statement, at_line, cut
from gkviz.frontends.dump.scalars import adapt_scalars
from gkviz.frontends.dump.scopes import respell
from gkviz.frontends.normalise import canonical_name, normalise
from gkviz.ir import MONAD, UNKNOWN, Editor, Kind, Module, Node, TensorType, TupleType, Type, Written
from gkviz.ir.calls import make_tuple
from gkviz.ir.errors import LineError, VerifyError
from gkviz.ir.verify import verify_structure

DIALECT = "dump"
_MONADS = ("U", "IO", "UMonad[U]", "IOMonad[IO]")
_PARAMETER = re.compile(r"%?para(\d+)_?(.*)")
_FREE_VARIABLE = re.compile(r"\$\(@?(.+?):(.*)\)")
_AFTER = re.compile(r"cnode_attrs: \{after: \((.*?)\)\}")
_PRIMAL_ATTRS = re.compile(r"cnode_primal_attrs: \{(.*)\}")


def read_dump(text: str) -> Module:
    dump = cut(text)
    return (_OwnBuilder if dump.is_own else _Builder)(dump).build()


def scope_of(node: Node) -> str:
    """Where in the model its file says that an op lies, such as `Default/fc1-Dense`."""
    return _noted(node, "scope")


def kernel_of(node: Node) -> str:
    """The `graph_kernel` subgraph in which a dump has an op."""
    return _noted(node, "in_kernel")


def _noted(node: Node, key: str) -> str:
    return str(node.written.attrs.get(key, "")) if node.written else ""


class _Builder:
    def __init__(self, dump: Dump) -> None:
        self.dump = dump
        self.editor = Editor()
        self.graphs: dict[str, int] = {}
        self.params: dict[str, int] = {}  # by number: a parameter's name can differ from one use to the next
        self.numbered: dict[tuple[int, str], int] = {}
        self.debug_names: dict[tuple[int, str], list[int]] = defaultdict(list)
        self.has_doubts = False
        self.numbers: set[int] = set()  # the constants that are Python numbers, and not tensors

    def build(self) -> Module:
        editor, dump = self.editor, self.dump
        if not dump.is_own:
            respell(dump)
        for block in dump.blocks:
            with at_line(block.line):
                self._declare(block)
        if dump.entry not in self.graphs:
            raise LineError(dump.last_line, f"the file ends before its entry graph, @{dump.entry}; it looks truncated")
        editor.entry = self.graphs[dump.entry]
        linked = {}
        for block in dump.blocks:
            for statement in block.statements:
                with at_line(statement.line):
                    linked[self._link(self.graphs[block.name], statement)] = statement.line
        for node_id in linked:
            node = editor[node_id]
            types = tuple(operand.type for operand in editor.operands(node))
            if node.kind is Kind.RETURN:
                editor.update(node_id, type=types[0])
            elif callee := editor.callee(node):  # an unused parameter's type shows only in its arguments
                for param, type_ in zip(editor.params(callee.id), types[1:], strict=False):
                    if param.type == UNKNOWN and editor.user_count(param.id) == 1:
                        editor.update(param.id, type=type_)
            elif node.op == "MakeTuple" and UNKNOWN not in types:
                editor.update(node_id, type=TupleType(types))  # the back end's own line can be wrong
            elif node.written:
                self._normalise(node)
        if self.has_doubts:
            self._keep_unused(linked)
        try:
            verify_structure(editor.snapshot())
        except VerifyError as error:
            lines = (
                (linked[node.id] for node in (editor[error.node], *editor.users(error.node)) if node.id in linked)
                if error.node
                else ()
            )
            raise LineError(next(iter(lines), 1), str(error)) from None
        if not dump.is_own:
            adapt_scalars(editor, self.numbers)
        editor.remove_unreachable()
        return editor.snapshot()

    def _keep_unused(self, statements: Iterable[int]) -> None:
        """A node that only an ambiguous free variable refers to belongs in the picture all the same."""
        unused = defaultdict(list)
        for node_id in statements:
            if not self.editor.user_count(node_id):
                unused[self.editor.ret(self.editor[node_id].graph).id].append(node_id)
        for ret, nodes in unused.items():
            self.editor.set_after(ret, nodes)

    def _normalise(self, node: Node) -> None:
        normalise(self.editor, node)

    def _node(self, graph: int, statement: Statement, **fields: Any) -> Node:
        if statement.callee.startswith(("call @", "%", "$")):
            return self.editor.call(graph, (), statement.type, source=statement.source, **fields)
        function = self.editor[graph]
        notes = {"scope": statement.scope, "in_kernel": function.name * function.is_kernel}
        attrs = statement.attrs | {key: note for key, note in notes.items() if note}
        fields.setdefault("written", Written(DIALECT, statement.callee, attrs))
        op = canonical_name(statement.callee)
        return self.editor.apply(graph, op, (), statement.type, source=statement.source, **fields)

    def _declare(self, block: Block) -> None:
        """Graphs and nodes are used before they are defined, so all get their ids first."""
        editor = self.editor
        if block.name in self.graphs:
            raise ValueError(f"subgraph @{block.name} is defined twice")
        if [statement.number is None for statement in block.statements[::-1]] != [True] + [False] * (
            len(block.statements) - 1
        ):
            raise ValueError(f"subgraph @{block.name} does not end with its one return")
        graph = self.graphs[block.name] = editor.function(block.name, block.flags).id
        declared = {}
        for spelling, type_ in self.dump.params if block.name == self.dump.entry else block.params:
            if not (parts := _PARAMETER.fullmatch(spelling)):
                raise ValueError(f"{spelling} is not a parameter")
            declared[parts[1]] = (parts[2] or f"para{parts[1]}", type_)
        taken: set[str] = set()
        for number, (name, type_) in declared.items():
            declared[number] = (f"{name}_{number}" if name in taken and block.name == self.dump.entry else name, type_)
            taken.add(name)
        params = editor.parameters(graph, declared.values())
        self.params.update(zip(declared, (param.id for param in params), strict=True))

        for statement in block.statements:
            if statement.number is None:
                continue
            node = self._node(graph, statement)
            self.numbered[graph, statement.number] = node.id
            self.debug_names[graph, statement.debug_name].append(node.id)

    def _link(self, graph: int, statement: Statement) -> int:
        operands = list(zip(statement.operands, statement.operand_types, strict=True))
        if statement.number is None:
            node = self.editor.ret(graph)
            if len(operands) != 1:
                raise ValueError("a return has one operand")
        else:
            node = self.editor[self.numbered[graph, statement.number]]
        if node.kind is Kind.CALL:
            operands.insert(0, (statement.callee.removeprefix("call "), UNKNOWN))
        inputs = tuple(self._operand(graph, text, type_) for text, type_ in operands)
        if node.kind is not Kind.RETURN and any(
            self.editor[i].graph == graph and self.editor[i].written and i >= node.id for i in inputs
        ):
            raise ValueError("it uses a node that comes after it")
        for operand in map(self.editor.__getitem__, inputs):
            if operand.op == "Ambiguous" or operand.attrs.get("elided"):
                self.editor.update(operand.id, source=statement.source)
        return self.editor.update(node.id, inputs=inputs).id

    def _operand(self, graph: int, text: str, type_: Type) -> int:
        if text.startswith(values.DOUBT):
            return self._ambiguous(graph, text.removeprefix(values.DOUBT), type_)
        if text.startswith("%para"):
            return self._parameter(text, type_)
        if text.startswith("%"):
            if (graph, text[1:]) not in self.numbered:
                raise ValueError(f"{text} is not defined in this subgraph")
            return self.numbered[graph, text[1:]]
        if text.startswith("@"):
            return self._graph(text[1:])
        if free := _FREE_VARIABLE.fullmatch(text):
            return self._free_variable(graph, free[1], free[2], type_)
        if text in _MONADS and not isinstance(type_, TensorType):
            return self.editor.constant(text, MONAD).id
        constant = self._constant(graph, values.literal(text, type_))
        if isinstance(constant.type, TensorType) and not text.startswith("Tensor("):
            self.numbers.add(constant.id)
        return constant.id

    def _graph(self, name: str) -> int:
        if name not in self.graphs:
            raise ValueError(f"it uses @{name}, which is not defined; the file looks truncated")
        return self.graphs[name]

    def _parameter(self, text: str, type_: Type) -> int:
        parts = _PARAMETER.fullmatch(text)
        if not parts or parts[1] not in self.params:
            raise ValueError(f"the parameter {text} is not declared")
        param = self.editor[self.params[parts[1]]]
        if param.type == UNKNOWN:  # in 2.0 a parameter's type shows only where it is used
            self.editor.update(param.id, type=type_)
        return param.id

    def _free_variable(self, graph: int, owner: str, name: str, type_: Type) -> int:
        editor, outer = self.editor, self._graph(owner)
        if (outer, name) not in self.debug_names:
            return self._parameter(name, type_)
        matches = self.debug_names[outer, name]
        if len(matches) > 1 and type_ != UNKNOWN:
            matches = [match for match in matches if editor[match].type == type_] or matches
        if len(matches) == 1:
            return matches[0]
        cause = f"{len(matches)} nodes of {owner} are named {name}, and the dump does not say which is meant"
        return self._ambiguous(graph, cause, type_)

    def _ambiguous(self, graph: int, cause: str, type_: Type) -> int:
        self.has_doubts = True
        return self.editor.apply(graph, "Ambiguous", (), type_, attrs={"cause": cause}).id

    def _constant(self, graph: int, value: Any) -> Node:
        editor = self.editor
        if isinstance(value, values.Elided):
            (param,) = editor.parameters(editor.entry, [(editor.numbered("constant_"), value.type)])
            return editor.update(param.id, attrs={"elided": True})
        if isinstance(value, str) and value.startswith("@"):
            return editor[self._graph(value[1:])]
        if type(value) is tuple:
            items = [self._constant(graph, item) for item in value]
            if any(item.kind is not Kind.CONSTANT or item.is_function for item in items):
                return make_tuple(editor, graph, items)
        return editor.constant(value)


class _OwnBuilder(_Builder):
    """For what `write_dump` wrote: its ops are in normal form already, and its names are escaped."""

    def build(self) -> Module:
        editor = Editor(super().build())
        for node in list(editor.nodes.values()):
            attrs = {name: values.unescaped(value) for name, value in node.attrs.items()}
            name, op, value = map(values.unescaped, (node.name, node.op, node.value))
            editor.update(node.id, name=name, op=op, attrs=attrs, value=value)
        return editor.snapshot()

    def _normalise(self, node: Node) -> None:
        pass

    def _node(self, graph: int, statement: Statement, **fields: Any) -> Node:
        if found := _PRIMAL_ATTRS.search(statement.trailer):
            attrs = dict(values.attributes(found[1]))
            fields["written"] = Written(composite.DIALECT, str(values.unescaped(attrs.pop("written_as", ""))), attrs)
        elif not self.editor[graph].is_kernel:
            fields["written"] = None
        statement = replace(statement, scope="")  # the writer fills that line with the node's own name
        return super()._node(graph, statement, name=statement.debug_name, attrs=statement.attrs, **fields)

    def _link(self, graph: int, statement: Statement) -> int:
        node_id = super()._link(graph, statement)
        if found := _AFTER.search(statement.trailer):
            self.editor.set_after(node_id, (self._operand(graph, text, UNKNOWN) for text in values.split(found[1])))
        return node_id
