"""Tracing a program, and marking the functions that it keeps as subgraphs."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gkviz.frontends.tracing.graphs import call, fill, keep, name_of
from gkviz.frontends.tracing.recorder import UNNAMED, Recorder, active, refusal
from gkviz.frontends.tracing.trees import leaves, mapped
from gkviz.ir import InputError, TensorType
from gkviz.ir.types import ITEMSIZE
from gkviz.program import Program
from gkviz.program.arguments import is_cupy
from gkviz.program.array_likes import is_plain_data, own_rules_cause
from gkviz.program.effects import order_as_created

FLAGS = ("after_block", "core", "defer_inline", "force_inline", "inline_inside", "output_no_recompute", "stage", "stub")


def trace(function: Callable[..., Any], /, *inputs: Any, **named_inputs: Any) -> Program:
    """Record what a NumPy function does. Give a TensorType, or an example array, for each of its inputs.

    Any other argument, such as `axis=0`, is passed as it is.
    """
    if not callable(function):
        raise InputError(f"trace takes a function, not a {type(function).__name__}")
    function = getattr(function, "traced", function)
    try:
        bound = inspect.signature(function).bind(*inputs, **named_inputs)
    except (TypeError, ValueError) as error:
        raise InputError(f"the inputs do not fit {name_of(function)}: {error}") from None
    bound.arguments = mapped(_without_data, bound.arguments)
    given = list(leaves(bound.arguments))
    if given and not any(isinstance(one, TensorType | np.generic) for one in given):
        name, first = next(iter(bound.arguments.items()))
        raise InputError(f"the input {name} needs a TensorType or an example array, not a {type(first).__name__}")
    return _trace(function, bound, {})


def _trace(function: Callable[..., Any], bound: inspect.BoundArguments, types: Mapping[str, TensorType]) -> Program:
    """`types` overrides those of the examples."""
    recorder = Recorder()
    declared = iter(types.values())

    def type_of(name: str, example: Any) -> TensorType | None:
        type_ = TensorType.of(example) if isinstance(example, np.generic) else example
        return next(declared, None) or _traceable(name, type_) if isinstance(type_, TensorType) else None

    editor = recorder.editor
    editor.entry = editor.function(name_of(function)).id
    token = active.set(recorder)
    try:
        fill(recorder, editor.entry, function, copy.copy(bound), type_of)
    finally:
        active.reset(token)
    order_as_created(editor, [editor.entry, *(kept.id for kept in recorder.functions.values())])
    editor.remove_unreachable()
    for node in [editor[node_id] for node_id in sorted(editor.nodes) if editor[node_id].name == UNNAMED]:
        editor.update(node.id, name=editor.numbered(f"{node.op or 'call'}_"))
    remake = functools.partial(_trace, function, bound)
    return Program(editor.snapshot(), name_of(function), remake=remake, source_may_change=True)


def function(body: Callable[..., Any] | None = None, **flags: Any) -> Any:
    """Keep a function as a subgraph when it is traced. `flags` are the inliner's, such as `defer_inline=True`."""
    for flag in flags.keys() - set(FLAGS):
        raise InputError(f"there is no function flag {flag!r}; choose from {', '.join(FLAGS)}")
    if body is None:
        return functools.partial(function, **flags)

    @functools.wraps(body)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (recorder := active.get()) is None:
            return body(*args, **kwargs)
        traced = keep(recorder, body, flags, args, kwargs)
        return call(recorder, traced.function, [traced])

    wrapper.traced = body  # type: ignore[attr-defined]
    return wrapper


def _without_data(name: str, example: Any) -> Any:
    """A program can be traced again, and should not keep the example arrays alive for that."""
    if not (is_cupy(example) or is_plain_data(example)):
        raise refusal(own_rules_cause(f"the input {name.removeprefix('_')}", example))
    is_array = hasattr(example, "dtype") and hasattr(example, "shape") and not isinstance(example, np.generic | type)
    return TensorType.of(example) if is_array and not isinstance(example, TensorType) else example


def _traceable(name: str, type_: TensorType) -> TensorType:
    if type_.dtype not in ITEMSIZE or not type_.static:
        raise InputError(
            f"the input {name} is a {type_}; it needs known sizes, and a dtype among {', '.join(ITEMSIZE)}"
        )
    return type_
