"""Tracing a program, and marking the functions that it keeps as subgraphs."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from gkviz.frontends.tracing.graphs import call, fill, keep, name_of
from gkviz.frontends.tracing.recorder import UNNAMED, Recorder, active
from gkviz.ir import InputError, TensorType
from gkviz.ir.types import ITEMSIZE
from gkviz.program import Program
from gkviz.program.effects import order_as_created

FLAGS = ("after_block", "core", "defer_inline", "force_inline", "inline_inside", "output_no_recompute", "stage", "stub")


def trace(function: Callable[..., Any], *inputs: Any, **named_inputs: Any) -> Program:
    """Record what a NumPy function does. Give a TensorType, or an example array, for each of its inputs."""
    if not callable(function):
        raise InputError(f"trace takes a function, not a {type(function).__name__}")
    function = getattr(function, "traced", function)
    try:
        bound = inspect.signature(function).bind(*inputs, **named_inputs)
    except (TypeError, ValueError) as error:
        raise InputError(f"the inputs do not fit {name_of(function)}: {error}") from None
    recorder = Recorder()
    editor = recorder.editor
    editor.entry = editor.function(name_of(function)).id
    token = active.set(recorder)
    try:
        fill(recorder, editor.entry, function, bound, _input_type)
    finally:
        active.reset(token)
    order_as_created(editor, [editor.entry, *(kept.id for kept in recorder.functions.values())])
    editor.remove_unreachable()
    for node in [editor[node_id] for node_id in sorted(editor.nodes) if editor[node_id].name == UNNAMED]:
        editor.update(node.id, name=editor.numbered(f"{node.op or 'call'}_"))
    return Program(editor.snapshot(), name_of(function))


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


def _input_type(name: str, example: Any) -> TensorType:
    if not isinstance(example, TensorType) and not hasattr(example, "dtype"):
        raise InputError(f"the input {name} needs a TensorType or an example array, not a {type(example).__name__}")
    type_ = example if isinstance(example, TensorType) else TensorType.of(example)
    if type_.dtype not in ITEMSIZE or not type_.static:
        raise InputError(
            f"the input {name} is a {type_}; it needs known sizes, and a dtype among {', '.join(ITEMSIZE)}"
        )
    return type_
