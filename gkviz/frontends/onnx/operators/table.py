"""How a Python function says what an ONNX operator means.

Its positional parameters are the operator's inputs, and the others its attributes. What an older opset gave as an
attribute and a newer one as an input is one parameter. An attribute with no parameter is refused, by name.
A parameter whose type is a dataclass gathers the attributes that are its fields.
"""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeAlias, TypeVar

from gkviz.frontends.onnx.refusals import supported
from gkviz.frontends.onnx.site import Site
from gkviz.ir.types import FLOATS, widened
from gkviz.ops.expansion import Term

Formula = TypeVar("Formula", bound=Callable[..., Term | Sequence[Term]])

# An input that is a setting: the formula gets its value, which must not depend on the model's inputs.
Known: TypeAlias = Annotated[Any, "known"]


class Lowering:
    """A formula, and how to call it with the inputs and the attributes of a node."""

    def __init__(self, formula: Callable[..., Term | Sequence[Term]], *, wide: bool) -> None:
        self._formula = formula
        self._wide = wide
        self._parameters = inspect.signature(formula, eval_str=True).parameters
        self._known_positions: set[int] = set()
        self._groups: dict[str, Any] = {}  # the dataclass of each parameter that gathers attributes
        for position, parameter in enumerate(self._parameters.values()):
            if parameter.annotation is Known:
                self._known_positions.add(position)
            elif parameter.kind is parameter.KEYWORD_ONLY and dataclasses.is_dataclass(parameter.annotation):
                self._groups[parameter.name] = parameter.annotation

    def terms(self, site: Site) -> Sequence[Term]:
        """The formula's results for a node, in the order of the operator's outputs."""
        settings = self._settings(site)
        operands = [
            site.known(position) if position in self._known_positions else site.term(position)
            for position in range(len(site.operands))
        ]
        if not self._wide or operands[0] is None:
            return self._apply(operands, settings)
        dtype = operands[0].dtype
        wide_operands = [x.cast(widened(x.dtype)) if isinstance(x, Term) else x for x in operands]
        return [term.cast(dtype) if term.dtype in FLOATS else term for term in self._apply(wide_operands, settings)]

    def _apply(self, operands: Sequence[Any], settings: dict[str, Any]) -> Sequence[Term]:
        results = self._formula(*operands, **settings)
        return [results] if isinstance(results, Term) else results

    def _settings(self, site: Site) -> dict[str, Any]:
        """The formula's keyword arguments."""
        settings = dict(site.attributes)
        for name, group in self._groups.items():
            given = [field.name for field in dataclasses.fields(group) if field.name in settings]
            settings[name] = group(**{attribute: settings.pop(attribute) for attribute in given})
        for name in settings:
            supported(name in self._parameters, f"the attribute {name}")
        if "opset" in self._parameters:
            settings["opset"] = site.opset
        if "outputs" in self._parameters:
            settings["outputs"] = len(site.proto.output)
        return settings


LOWERINGS: dict[str, Lowering] = {}


def lowers(*names: str, wide: bool = False) -> Callable[[Formula], Formula]:
    """Enter a formula in the table, as the meaning of the operators `names`.

    `wide` computes half types in float32, and rounds once, to the dtype of the first input.
    A formula may ask for the `opset`, and for the number of the node's `outputs`.
    """

    def define(formula: Formula) -> Formula:
        LOWERINGS.update(dict.fromkeys(names, Lowering(formula, wide=wide)))
        return formula

    return define
