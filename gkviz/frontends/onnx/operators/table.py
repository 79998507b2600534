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
    def __init__(self, formula: Callable[..., Term | Sequence[Term]], wide: bool) -> None:
        self._formula, self._wide = formula, wide
        self._parameters = inspect.signature(formula, eval_str=True).parameters
        self._known = {i for i, parameter in enumerate(self._parameters.values()) if parameter.annotation is Known}
        self._groups: dict[str, tuple[Any, list[str]]] = {
            name: (parameter.annotation, [field.name for field in dataclasses.fields(parameter.annotation)])
            for name, parameter in self._parameters.items()
            if parameter.kind is parameter.KEYWORD_ONLY and dataclasses.is_dataclass(parameter.annotation)
        }

    def terms(self, site: Site) -> Sequence[Term]:
        settings = self._settings(site)
        operands = [site.known(i) if i in self._known else site.term(i) for i in range(len(site.operands))]
        dtype = operands[0].dtype if self._wide and operands[0] else ""
        if dtype:
            operands = [x.cast(widened(x.dtype)) if isinstance(x, Term) else x for x in operands]
        results = self._formula(*operands, **settings)
        terms = [results] if isinstance(results, Term) else results
        return [term.cast(dtype) if dtype and term.dtype in FLOATS else term for term in terms]

    def _settings(self, site: Site) -> dict[str, Any]:
        settings = dict(site.attributes)
        for name, (group, fields) in self._groups.items():
            settings[name] = group(**{field: settings.pop(field) for field in fields if field in settings})
        for name in settings:
            supported(name in self._parameters, f"the attribute {name}")
        context = {"opset": site.opset, "outputs": len(site.proto.output)}
        return settings | {name: value for name, value in context.items() if name in self._parameters}


LOWERINGS: dict[str, Lowering] = {}


def lowers(*names: str, wide: bool = False) -> Callable[[Formula], Formula]:
    """`wide` computes half types in float32, and rounds once, to the dtype of the first input.

    A formula may ask for the `opset`, and for the number of the node's `outputs`.
    """

    def define(formula: Formula) -> Formula:
        LOWERINGS.update(dict.fromkeys(names, Lowering(formula, wide)))
        return formula

    return define
