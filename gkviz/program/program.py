"""An immutable graph program."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, Self, TypeVar

import numpy as np

from gkviz.ir import InputError, Kind, Module, TensorType, Type
from gkviz.ir.types import ITEMSIZE, Array, Shape
from gkviz.ir.words import count
from gkviz.ops.meaning import CannotRun
from gkviz.program.effects import written_inputs
from gkviz.program.given_values import GivenValues, Values
from gkviz.program.random_inputs import random_values
from gkviz.program.resizing import resized
from gkviz.program.shapes import following, given_types, twins
from gkviz.program.sources import pickled, source_change, unpickled
from gkviz.program.unconfirmed import Unconfirmed, refusal, unconfirmed_in

T = TypeVar("T")


class Program:
    """What `load`, `trace` and `sample` give, and what `compile`, `evaluate` and `explore` take."""

    source_may_change = False
    _lost_source = ""  # why a traced function was resized as a file is

    def __init__(
        self,
        module: Module,
        name: str,
        defaults: Mapping[str, Array] | None = None,
        remake: Callable[[Mapping[str, TensorType]], Program] | None = None,
        *,
        source_may_change: bool = False,
    ) -> None:
        """`remake` builds the program again from its source, given a type for each input.

        If `source_may_change`, as a function's closure can, it is trusted only while it still builds `module`.
        """
        self.module = module
        self.name = name
        self.defaults = dict(defaults or {})  # what an input is if a run does not give it: a model's weights
        self.remake = remake
        self.source_may_change = source_may_change

    def __getstate__(self) -> dict[str, Any]:
        """A source that cannot be pickled is left out, and the program then behaves as a file does."""
        return self.__dict__ | {"remake": pickled(self.remake)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, remake=unpickled(state["remake"]))

    def __copy__(self) -> Self:
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update(self.__dict__)
        return duplicate

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The copy shares the source, as copies of a function do."""
        duplicate = memo[id(self)] = object.__new__(type(self))
        duplicate.__dict__.update(copy.deepcopy(self.__dict__ | {"remake": None}, memo), remake=self.remake)
        return duplicate

    @property
    def inputs(self) -> Mapping[str, TensorType]:
        """The type of each input, by name."""
        return MappingProxyType(self._inputs)

    @property
    def output(self) -> Type:
        return self.module.output(self.module.entry).type

    @cached_property
    def signature(self) -> dict[str, tuple[Shape, object]]:
        """Each input's shape and NumPy dtype."""
        return {name: (t.shape, np.dtype(t.dtype) if t.dtype in ITEMSIZE else None) for name, t in self.inputs.items()}

    @cached_property
    def written(self) -> frozenset[str]:
        """The inputs that a run may write into."""
        return frozenset(param.name for param in written_inputs(self.module))

    def random_inputs(self, seed: int = 0) -> dict[str, Array]:
        """Inputs that keep indices in range, and keep positive what feeds a root, a logarithm or a divisor.

        An input that has a default keeps it.
        """
        params = [param for param in self.module.params(self.module.entry) if param.name not in self.defaults]
        drawn = dict(zip((param.name for param in params), random_values(self.module, params, seed), strict=True))
        return {name: drawn[name] if name in drawn else self.defaults[name] for name in self.inputs}

    def with_shapes(self, shapes: Any = None, /, *, values: Values = None, **named: Shape) -> Program:
        """The program at other sizes: a shape for some inputs by name, or one shape for the largest input.

        The other inputs follow axis by axis: after one shape if they can, and after named ones if they must.

        A program with a source is built again, unless that is a function which no longer traces to this program.
        A file keeps its constants, and gives no results while any is `unconfirmed`. `values` is a dict of new
        values by name, or "keep" to confirm the present ones. To change some and keep the rest:
        `program.with_shapes(shape, values={"Mul_1": 0.01}).with_shapes(values="keep")`.
        """
        remake = self.remake
        if remake is None:
            return self._resized_as_file(shapes, named, values, self._lost_source)

        change = source_change(self.module, lambda: remake(self._inputs).module) if self.source_may_change else ""
        if change:
            return self._resized_as_file(shapes, named, values, change)
        program = self._first_fit(shapes, named, lambda types: remake({**self._inputs, **types}))
        if values is not None and not GivenValues(program.module, values).changes_nothing():
            raise InputError(f"{self.name} is built again from its source, and so needs no values")
        return program

    def _resized_as_file(self, shapes: Any, named: Mapping[str, Shape], values: Values, lost_source: str) -> Program:
        file = Program(self.module, self.name, self.defaults)
        try:
            module = file._first_fit(shapes, named, lambda types: resized(self.module, types, values))
        except InputError as error:
            if not lost_source:
                raise
            raise InputError(f"{error}. {lost_source}") from None
        program = Program(module, self.name, self.defaults)
        program._lost_source = lost_source
        return program

    def _first_fit(self, shapes: Any, named: Mapping[str, Shape], build: Callable[[Mapping[str, TensorType]], T]) -> T:
        """What `build` makes of the first choice of input types that it accepts."""
        free = {name: type_ for name, type_ in self._inputs.items() if name not in self.defaults}
        weights = {name: type_ for name, type_ in self._inputs.items() if name in self.defaults}
        is_named = shapes is None or isinstance(shapes, Mapping)
        largest = max(free, key=lambda name: free[name].size, default="")
        given = given_types(self._inputs, {**((shapes or {}) if is_named else {largest: shapes}), **named})
        if not given:  # `values` alone changes no input
            return build(self._inputs)
        alone: Callable[[], Mapping[str, TensorType]] = dict
        follow, alike = partial(following, free, given), partial(twins, free, given)
        errors = {}
        for others in (alike, alone, follow) if is_named else (follow, alone):
            try:
                return build(weights | dict(others()) | given)
            except (InputError, ValueError) as error:  # or NumPy's own, from a traced function
                errors[others] = error
        # In a file, the inputs that are left alone follow the graph, which says more than their sizes do.
        raise errors[follow if self.remake else alone]

    @cached_property
    def unconfirmed(self) -> tuple[Unconfirmed, ...]:
        """The constants and settings of a resized file that may have come from a size that has changed."""
        return unconfirmed_in(self.module)

    def require_confirmed(self) -> None:
        """Raise an InputError that lists what is `unconfirmed`. Whatever hands results to the user calls it first."""
        if self.unconfirmed:
            error = refusal(self.name, self.unconfirmed)
            raise InputError(f"{error}. {self._lost_source}") if self._lost_source else error

    @contextlib.contextmanager
    def blaming_unconfirmed(self) -> Iterator[None]:
        """If an op cannot run, as with an index out of range, add the `unconfirmed` constants to the error."""
        try:
            yield
        except CannotRun as error:
            if not self.unconfirmed:
                raise
            raise InputError(f"{error}. {refusal(self.name, self.unconfirmed)}") from None

    @cached_property
    def _inputs(self) -> dict[str, TensorType]:
        return {
            param.name: param.type if isinstance(param.type, TensorType) else TensorType((), str(param.type))
            for param in self.module.params(self.module.entry)
        }

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        from gkviz.draw import draw

        return {"image/svg+xml": draw(self.module).svg()}

    def __repr__(self) -> str:
        ops = sum(node.kind is Kind.APPLY for node in self.module.nodes.values())
        free = [f"{name}: {type_}" for name, type_ in self.inputs.items() if name not in self.defaults][:12]
        if len(free) < len(self.inputs):
            free.append(f"{len(self.inputs) - len(free)} more")
        inputs = ", ".join(free)
        note = f", {count(len(self.unconfirmed), 'unconfirmed constant')}" if self.unconfirmed else ""
        return f"<Program {self.name}({inputs}) -> {self.output}, {ops} ops{note}>"
