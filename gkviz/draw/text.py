"""A program as lines of text. They use names and not numbers, so that two versions compare well."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from gkviz.draw.labels import operand_text, short_type
from gkviz.draw.line_diff import unified_diff
from gkviz.ir import Kind, Module, Node

MAX_LINES = 3000  # of a diff
MAX_LINES_SHOWN_WHOLE = 300  # a longer program shows only the lines around each change
CONTEXT_LINES = 3


def text_diff(before: Module, after: Module) -> list[str]:
    """Return a unified diff: each line starts with +, -, a space, or @ where some were left out."""
    shown = list(itertools.islice(_diff_lines(before, after), MAX_LINES + 1))
    if len(shown) > MAX_LINES:
        shown[-1] = f"@ Only the first {MAX_LINES:,} lines are shown."
    return shown


def _diff_lines(before: Module, after: Module) -> Iterator[str]:
    if before is not after:
        old = list(_lines(before))
        new = list(_lines(after))
        if old != new:
            is_long = max(len(old), len(new)) > MAX_LINES_SHOWN_WHOLE
            return unified_diff(old, new, context=CONTEXT_LINES if is_long else MAX_LINES_SHOWN_WHOLE)
    return (f" {line}" for line in _lines(after))


def _lines(module: Module) -> Iterator[str]:
    for function in module.functions:
        keyword = "kernel" if function.is_kernel else "function"
        params = ", ".join(f"{param.name}: {short_type(param.type)}" for param in module.params(function.id))
        yield f"{keyword} @{function.name}({params})"
        for node in module.order(function.id):
            if node.kind is not Kind.PARAMETER:
                yield f"  {_statement(module, node)}"
        yield ""


def _statement(module: Module, node: Node) -> str:
    arguments = [operand_text(operand) for operand in module.operands(node)]
    if node.kind is Kind.RETURN:
        statement = f"return {arguments[0]}"
    else:
        arguments += [f"{key}={value}" for key, value in node.attrs.items() if value]
        statement = f"{node.name} = {node.op or 'call'}({', '.join(arguments)}) : {short_type(node.type)}"
    if node.after:
        statement += " after " + ", ".join(module[awaited].name for awaited in node.after)
    return statement
