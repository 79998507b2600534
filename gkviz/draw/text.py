"""A program as lines of text. They use names and not numbers, so that two versions compare well."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Iterator

from gkviz.draw.scene import operand_text, short
from gkviz.ir import Kind, Module

MAX_LINES = 3000


def lines(module: Module) -> Iterator[str]:
    for function in module.functions:
        params = ", ".join(f"{param.name}: {short(param.type)}" for param in module.params(function.id))
        yield f"{'kernel' if function.is_kernel else 'function'} @{function.name}({params})"
        for node in module.order(function.id):
            operands = [operand_text(operand) for operand in module.operands(node)]
            operands += (f"{key}={value}" for key, value in node.attrs.items() if value)
            after = f" after {', '.join(module[key].name for key in node.after)}" * bool(node.after)
            if node.kind is Kind.RETURN:
                yield f"  return {operands[0]}{after}"
            elif node.kind is not Kind.PARAMETER:
                yield f"  {node.name} = {node.op or 'call'}({', '.join(operands)}) : {short(node.type)}{after}"
        yield ""


def text_diff(before: Module, after: Module) -> list[str]:
    """Each line starts with +, -, a space, or @ where some were left out."""
    old, new = list(lines(before)), list(lines(after))
    context = 3 if max(len(old), len(new)) > MAX_LINES // 10 else MAX_LINES
    found = (
        itertools.islice(difflib.unified_diff(old, new, n=context), 3, None) if old != new else (f" {x}" for x in new)
    )
    shown = list(itertools.islice(found, MAX_LINES + 1))
    return [*shown[:MAX_LINES], *[f"@ Only the first {MAX_LINES:,} lines are shown."] * (len(shown) > MAX_LINES)]
