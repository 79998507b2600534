"""A set of ops that run together, apart from the program that holds them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gkviz.ir import Kind, Module, Node, TupleType, Type
from gkviz.ir.dag import topological_order
from gkviz.ops import OPS
from gkviz.ops.building import expand_node
from gkviz.ops.expansion import Expanded
from gkviz.ops.host import HOST
from gkviz.ops.meaning import specialise

BLOCKS, UNROLLS = (64, 128, 256, 512), (1, 2, 4, 8)


class Tuning(NamedTuple):
    """Launch settings. 0 leaves one to the printer."""

    block: int = 0  # on cuda, the threads of a block
    unroll: int = 0  # on cuda, the wide loads that a thread makes in a row; on cpu, the vector registers of a step


def is_literal(node: Node) -> bool:
    """Whether a node is a single number, which a kernel holds in its text."""
    return isinstance(node.value, np.ndarray) and node.value.size == 1


@dataclass(frozen=True, eq=False)
class Kernel:
    name: str
    ops: tuple[Node, ...]  # in running order
    inputs: tuple[Node, ...]  # what the ops read that none of them makes, literals aside
    result: Any  # the id of the one output, or a tuple of results
    nodes: Mapping[int, Node]  # the ops, the inputs and the literals
    memo: dict[Any, Any] = field(default_factory=dict)  # for the scheduler; kernels over the same nodes may share it
    tuning: Tuning = field(default_factory=Tuning)

    @property
    def outputs(self) -> list[int]:
        return list(_leaves(self.result))

    @property
    def written_inputs(self) -> list[int]:
        """The positions of the inputs that the kernel overwrites."""
        targets = {op.inputs[0] for op in self.ops if op.op == "Assign"}
        return [position for position, x in enumerate(self.inputs) if x.id in targets]

    def specialised(self, types: Sequence[Type]) -> Kernel:
        """The kernel on inputs of exactly these types, or an InputError that names the op that cannot run."""
        nodes = dict(self.nodes) | {x.id: x._replace(type=type_) for x, type_ in zip(self.inputs, types, strict=True)}
        ops: list[Node] = []
        expanded: dict[int, Any] = {}
        for op in self.ops:
            op = op._replace(inputs=tuple(expanded.get(used, used) for used in op.inputs))
            exact = nodes[op.id] = specialise(op, [nodes[used].type for used in op.inputs])
            if isinstance(definition := OPS[op.op], Expanded):  # its sizes were not known to the expander
                expanded[op.id] = _expand(definition, exact, nodes, ops)
            else:
                ops.append(exact)
        inputs = tuple(nodes[x.id] for x in self.inputs)
        return Kernel(self.name, tuple(ops), inputs, _renamed(self.result, expanded), nodes, tuning=self.tuning)

    @cached_property
    def signature(self) -> Hashable:
        """What two kernels share if they differ only in their names, and so compile to the same code."""
        number = {node.id: index for index, node in enumerate((*self.inputs, *self.ops))}

        def operand(key: int) -> Hashable:
            return number[key] if key in number else (self.nodes[key].type, self.nodes[key].value.tobytes())

        ops = (
            (op.op, op.type, repr(op.attrs), tuple(map(operand, op.inputs)), tuple(map(number.get, op.after)))
            for op in self.ops
        )
        return (*(x.type for x in self.inputs), *ops, repr(_renamed(self.result, number)), self.tuning)


def _expand(definition: Expanded, op: Node, nodes: dict[int, Node], ops: list[Node]) -> Any:
    """Add the nodes of an op's formula to `nodes` and `ops`. Return the id of its result, or a tuple of ids."""

    def add(draft: Node) -> Node:
        node = draft._replace(id=-len(nodes), name=op.name)  # no node of the program has a negative id
        nodes[node.id] = node
        if node.op:
            ops.append(node)
        return node

    results = expand_node(definition, op, [nodes[used] for used in op.inputs], add)
    return tuple(node.id for node in results) if isinstance(op.type, TupleType) else results[0].id


def _leaves(result: Any) -> Iterator[int]:
    if isinstance(result, tuple):
        for item in result:
            yield from _leaves(item)
    else:
        yield result


def _renamed(result: Any, new: Mapping[int, Any]) -> Any:
    return tuple(_renamed(item, new) for item in result) if isinstance(result, tuple) else new.get(result, result)


def kernel_of(name: str, module: Module, ops: Sequence[Node], result: Any) -> Kernel:
    """The ops run in the order given, wherever their edges allow it."""
    place = {op.id: index for index, op in enumerate(ops)}
    needs = {place[op.id]: {place[used] for used in op.inputs + op.after if used in place} for op in ops}
    ops = [ops[index] for index in topological_order(needs)]
    made = {op.id: op for op in ops}
    read = {used: module[used] for op in ops for used in op.inputs if used not in made}
    return Kernel(name, tuple(ops), tuple(node for node in read.values() if not is_literal(node)), result, made | read)


def kernels_in(module: Module) -> Iterator[tuple[Node, Kernel, tuple[int, ...]]]:
    """Each node that a split program runs on a device, its kernel, and the nodes that supply the kernel's inputs."""
    for body in module.bodies:
        for node in module.order(body.id):
            if node.kind is Kind.APPLY and node.op not in HOST:
                kernel = kernel_of(node.name, module, [node], node.id)
                yield node, kernel, tuple(x.id for x in kernel.inputs)
            elif module.calls_kernel(node):
                graph = node.inputs[0]
                ops = sorted(
                    (op for op in module.members[graph] if op.kind is Kind.APPLY and op.op not in HOST),
                    key=lambda op: op.id,
                )
                output = module.output(graph)
                kernel = kernel_of(
                    module[graph].name, module, ops, output.inputs if output.op == "MakeTuple" else output.id
                )
                arguments = dict(zip(module[graph].value.params, node.inputs[1:], strict=True))
                block, unroll = (module[graph].attrs.get(f"launch_{name}") for name in Tuning._fields)
                tuning = Tuning(block if block in BLOCKS else 0, unroll if unroll in UNROLLS else 0)
                kernel = replace(kernel, tuning=tuning)
                yield node, kernel, tuple(arguments.get(x.id, x.id) for x in kernel.inputs)
