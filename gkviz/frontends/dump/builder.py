"""Linking a dump's statements into a program."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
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
_PARAMETER = re.compile(r"%?para(?P<number>\d+)_?(?P<name>.*)")
_FREE_VARIABLE = re.compile(r"\$\(@?(?P<graph>.+?):(?P<name>.*)\)")
_AFTER = re.compile(r"cnode_attrs: \{after: \((.*?)\)\}")
_PRIMAL_ATTRS = re.compile(r"cnode_primal_attrs: \{(.*)\}")


def read_dump(text: str) -> Module:
    dump = cut(text)
    builder = _OwnBuilder(dump) if dump.is_own else _Builder(dump)
    return builder.build()


def scope_of(node: Node) -> str:
    """Where in the model its file says that an op lies, such as `Default/fc1-Dense`."""
    return _noted(node, "scope")


def kernel_of(node: Node) -> str:
    """The `graph_kernel` subgraph in which a dump has an op."""
    return _noted(node, "in_kernel")


def _noted(node: Node, key: str) -> str:
    return str(node.written.attrs.get(key, "")) if node.written else ""


class _Builder:
    """Declares every graph and node, then links each node to its operands, and then normalises the ops."""

    def __init__(self, dump: Dump) -> None:
        self.dump = dump
        self.editor = Editor()
        self.graphs: dict[str, int] = {}  # by name
        self.params: dict[str, int] = {}  # by number: a parameter's name can differ from one use to the next
        self.numbered: dict[tuple[int, str], int] = {}  # by graph, and the `3` of `%3`
        self.debug_names: dict[tuple[int, str], list[int]] = defaultdict(list)  # by graph and name
        self.has_ambiguities = False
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
        lines = {}  # for each node, the line of its statement
        for block in dump.blocks:
            for statement in block.statements:
                with at_line(statement.line):
                    node_id = self._link(self.graphs[block.name], statement)
                lines[node_id] = statement.line
        for node_id in lines:
            self._complete(editor[node_id])
        if self.has_ambiguities:
            self._keep_unused(lines)
        self._verify(lines)
        if not dump.is_own:
            adapt_scalars(editor, self.numbers)
        editor.remove_unreachable()
        return editor.snapshot()

    def _complete(self, node: Node) -> None:
        """Once all nodes are linked, fill in the types that follow from a node's operands, or normalise its op."""
        editor = self.editor
        types = tuple(operand.type for operand in editor.operands(node))
        if node.kind is Kind.RETURN:
            editor.update(node.id, type=types[0])
        elif callee := editor.callee(node):  # an unused parameter's type shows only in its arguments
            for param, type_ in zip(editor.params(callee.id), types[1:], strict=False):
                if param.type == UNKNOWN and editor.user_count(param.id) == 1:
                    editor.update(param.id, type=type_)
        elif node.op == "MakeTuple" and UNKNOWN not in types:
            editor.update(node.id, type=TupleType(types))  # the back end's own line can be wrong
        elif node.written and not self.dump.is_own:
            normalise(editor, node)

    def _verify(self, lines: Mapping[int, int]) -> None:
        """Report a broken rule at the line of the node at fault, or else of a user of it, or else at line 1."""
        editor = self.editor
        try:
            verify_structure(editor.snapshot())
        except VerifyError as error:
            suspects = [editor[error.node], *editor.users(error.node)] if error.node else []
            found = [lines[node.id] for node in suspects if node.id in lines]
            raise LineError(found[0] if found else 1, str(error)) from None

    def _keep_unused(self, statements: Iterable[int]) -> None:
        """A node that only an ambiguous free variable refers to belongs in the picture all the same."""
        unused = defaultdict(list)  # by graph
        for node_id in statements:
            if not self.editor.user_count(node_id):
                unused[self.editor[node_id].graph].append(node_id)
        for graph, nodes in unused.items():
            self.editor.set_after(self.editor.ret(graph).id, nodes)

    def _node(self, graph: int, statement: Statement, **fields: Any) -> Node:
        """Add a statement's node, as yet without operands."""
        if statement.callee.startswith(("call @", "%", "$")):
            return self.editor.call(graph, (), statement.type, source=statement.source, **fields)
        function = self.editor[graph]
        attrs = dict(statement.attrs)
        if statement.scope:
            attrs["scope"] = statement.scope
        if function.is_kernel:
            attrs["in_kernel"] = function.name
        fields.setdefault("written", Written(DIALECT, statement.callee, attrs))
        op = canonical_name(statement.callee)
        return self.editor.apply(graph, op, (), statement.type, source=statement.source, **fields)

    def _declare(self, block: Block) -> None:
        """Graphs and nodes are used before they are defined, so all get their ids first."""
        if block.name in self.graphs:
            raise ValueError(f"subgraph @{block.name} is defined twice")
        returns = [position for position, statement in enumerate(block.statements) if statement.number is None]
        if returns != [len(block.statements) - 1]:
            raise ValueError(f"subgraph @{block.name} does not end with its one return")
        graph = self.editor.function(block.name, block.flags).id
        self.graphs[block.name] = graph
        self._declare_parameters(graph, block)
        for statement in block.statements:
            if statement.number is not None:
                node = self._node(graph, statement)
                self.numbered[graph, statement.number] = node.id
                self.debug_names[graph, statement.debug_name].append(node.id)

    def _declare_parameters(self, graph: int, block: Block) -> None:
        declared = {}  # the name and the type, by number
        for spelling, type_ in self.dump.params_of(block):
            parts = _PARAMETER.fullmatch(spelling)
            if parts is None:
                raise ValueError(f"{spelling} is not a parameter")
            number = parts["number"]
            declared[number] = (parts["name"] or f"para{number}", type_)
        if block.name == self.dump.entry:  # inputs are passed by name, so their names must differ
            taken: set[str] = set()
            for number, (name, type_) in declared.items():
                if name in taken:
                    declared[number] = (f"{name}_{number}", type_)
                taken.add(name)
        params = self.editor.parameters(graph, declared.values())
        for number, param in zip(declared, params, strict=True):
            self.params[number] = param.id

    def _link(self, graph: int, statement: Statement) -> int:
        """Give a statement's node its operands, and return its id."""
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
        for operand_id in inputs:
            operand = self.editor[operand_id]
            is_later_op = operand.graph == graph and operand.written is not None and operand.id >= node.id
            if is_later_op and node.kind is not Kind.RETURN:
                raise ValueError("it uses a node that comes after it")
            if operand.op == "Ambiguous" or operand.attrs.get("elided"):
                self.editor.update(operand.id, source=statement.source)
        return self.editor.update(node.id, inputs=inputs).id

    def _operand(self, graph: int, text: str, type_: Type) -> int:
        """The id of the node that an operand's text means. A literal gets a new node."""
        if text.startswith(values.AMBIGUOUS):
            return self._ambiguous(graph, text.removeprefix(values.AMBIGUOUS), type_)
        if text.startswith("%para"):
            return self._parameter(text, type_)
        if text.startswith("%"):
            if (graph, text[1:]) not in self.numbered:
                raise ValueError(f"{text} is not defined in this subgraph")
            return self.numbered[graph, text[1:]]
        if text.startswith("@"):
            return self._graph(text[1:])
        if free := _FREE_VARIABLE.fullmatch(text):
            return self._free_variable(graph, free["graph"], free["name"], type_)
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
        if not parts or parts["number"] not in self.params:
            raise ValueError(f"the parameter {text} is not declared")
        param = self.editor[self.params[parts["number"]]]
        if param.type == UNKNOWN:  # in 2.0 a parameter's type shows only where it is used
            self.editor.update(param.id, type=type_)
        return param.id

    def _free_variable(self, graph: int, owner: str, name: str, type_: Type) -> int:
        """The node or the parameter that `$(owner:name)` means. Several nodes of a graph may have one name."""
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
        """A placeholder for an operand that the dump leaves open. It is drawn, and cannot run."""
        self.has_ambiguities = True
        return self.editor.apply(graph, "Ambiguous", (), type_, attrs={"cause": cause}).id

    def _constant(self, graph: int, value: Any) -> Node:
        """A literal's node. A tensor whose elements are left out becomes an input of the program."""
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
