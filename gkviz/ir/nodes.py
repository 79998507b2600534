"""The records that a program is made of."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from gkviz.ir.types import TensorType, Type

Attrs: TypeAlias = Mapping[str, Any]
NO_ATTRS: Attrs = {}
NO_OWNER = 0  # the `graph` of a constant; no node has this id


class Kind(enum.Enum):
    PARAMETER = "parameter"
    CONSTANT = "constant"
    APPLY = "apply"  # a primitive, named by `op`, applied to `inputs`
    CALL = "call"  # the function `inputs[0]` applied to the other inputs
    RETURN = "return"  # yields `inputs[0]`, once everything in `after` has run


class Source(NamedTuple):
    """The line of the user's program that a node came from."""

    file: str
    line: int
    text: str


class Written(NamedTuple):
    """An op as its file spelled it, before the reader normalised it."""

    dialect: str
    op: str
    attrs: Attrs
    entry: Any = None  # in a composite JSON, the op's whole description


class Graph(NamedTuple):
    """The value of a function constant. The constant's id is the graph's id, and its attrs are the flags."""

    params: tuple[int, ...]
    ret: int


class Node(NamedTuple):
    """One value of a program. It refers to other nodes by their ids."""

    id: int
    kind: Kind
    name: str
    type: Type
    graph: int = NO_OWNER  # the function that owns the node
    op: str = ""
    inputs: tuple[int, ...] = ()
    after: tuple[int, ...] = ()  # ordering edges: nodes that must run first, though their values are not read
    attrs: Attrs = NO_ATTRS
    value: Any = None  # of a constant
    origin: int = 0  # the node that this one was cloned or expanded from
    source: Source | None = None
    written: Written | None = None
    is_expanded: bool = False  # it is a part of the formula that replaced an op

    @property
    def is_function(self) -> bool:
        return isinstance(self.value, Graph)

    @property
    def is_kernel(self) -> bool:
        return self.is_function and "graph_kernel" in self.attrs

    @property
    def kernel_name(self) -> str:
        """What a kernel goes by. In a dump, its function's own name is only a number."""
        label = str(self.attrs["graph_kernel"])
        return self.name if label in self.name else label

    @property
    def label(self) -> str:
        """The name, with the operator where the name does not show it."""
        return self.name if self.op in self.name else f"{self.op} {self.name}"

    @property
    def tensor(self) -> TensorType:
        """The type of a node that is known to yield one tensor."""
        assert isinstance(self.type, TensorType), f"{self.name} is a {self.type}"
        return self.type

    @property
    def references(self) -> tuple[int, ...]:
        """Every node that this one keeps alive."""
        if isinstance(self.value, Graph):
            return (*self.value.params, self.value.ret)
        return self.inputs + self.after
