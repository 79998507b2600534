"""Einstein summation, as transposes, sums and matrix products."""

from __future__ import annotations

import math
import string
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gkviz.ops.expansion import Term, expands
from gkviz.ops.table import require


class _Labelled(NamedTuple):
    """An operand, with a label for each axis."""

    term: Term
    labels: Sequence[str]

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.labels, self.term.shape, strict=True))

    def ordered(self, labels: Iterable[str]) -> Term:
        return self.term.transpose(map(self.labels.index, labels))

    def summed_to(self, kept: Iterable[str]) -> _Labelled:
        wanted = set(kept)
        axes = [axis for axis, label in enumerate(self.labels) if label not in wanted]
        return _Labelled(self.term.sum(axes, keep_dims=False), [label for label in self.labels if label in wanted])

    def diagonal(self) -> _Labelled:
        """With each label once. The diagonal of a flattened square is a strided slice."""
        x = self
        repeats = Counter(self.labels) - Counter(set(self.labels))
        for label in repeats.elements():
            pair = [axis for axis, other in enumerate(x.labels) if other == label][:2]
            rest = [axis for axis in range(len(x.labels)) if axis not in pair]
            moved = x.term.transpose(rest + pair)
            *outer, rows, columns = moved.shape
            require(rows == columns, f"the label {label} has the sizes {rows} and {columns}")
            term = moved.reshape((*outer, rows * rows)).along(len(rest), slice(None, None, rows + 1))
            x = _Labelled(term, [*(x.labels[axis] for axis in rest), label])
        return x


@expands("Einsum")
def einsum(*operands: Term, equation: str) -> Term:
    """The operands are contracted in pairs, from the left."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    labelled = []
    for x, text in zip(operands, left.split(","), strict=True):
        named_axes = len(text.replace("...", ""))
        labelled.append(_Labelled(x, _labels(text, ellipsis_rank=x.rank - named_axes)))
    counts = Counter(label for x in labelled for label in x.labels)
    if not arrow:  # the result then has the labels that occur once, in alphabetical order
        right = "..." + "".join(sorted(label for label, times in counts.items() if times == 1 and label.isalpha()))
    result = _labels(right, ellipsis_rank=sum(label.isdigit() for label in counts))
    require(len(set(result)) == len(result) and counts.keys() >= set(result), f"{equation} has no such result")

    product, *others = [x.diagonal() for x in labelled]
    for position, other in enumerate(others):
        needed_later = {label for x in others[position + 1 :] for label in x.labels}
        product = _contracted(product, other, kept=needed_later | set(result))
    return product.summed_to(result).ordered(result)


def _labels(text: str, *, ellipsis_rank: int) -> list[str]:
    """A label for each axis: "a...b" with an `ellipsis_rank` of 2 gives a, 1, 0, b.

    The axes that an ellipsis stands for are numbered from the last, so that they line up as in broadcasting.
    """
    before, ellipsis, after = text.partition("...")
    require(set(before + after) <= set(string.ascii_letters), f"{text} is not a list of labels")
    numbered = [str(number) for number in reversed(range(ellipsis_rank))] if ellipsis else []
    return [*before, *numbered, *after]


def _contracted(a: _Labelled, b: _Labelled, kept: set[str]) -> _Labelled:
    """The product of two operands, summed over the labels that nothing later needs, as one matrix product."""
    a, b = a.summed_to(kept.union(b.labels)), b.summed_to(kept.union(a.labels))
    sizes = a.sizes | {label: size for label, size in b.sizes.items() if size != 1 or label not in a.labels}
    batch = [label for label in a.labels if label in b.labels and label in kept]
    inner = [label for label in a.labels if label in b.labels and label not in kept]
    rows = [label for label in a.labels if label not in batch + inner]
    columns = [label for label in b.labels if label not in batch + inner]

    def matrices(x: _Labelled, *groups: list[str]) -> Term:
        """`x` with one axis for each group of labels."""
        labels = [label for group in groups for label in group]
        whole = x.ordered(labels).broadcast([sizes[label] for label in labels])
        return whole.reshape([math.prod(sizes[label] for label in group) for group in groups])

    product = matrices(a, batch, rows, inner).then("BatchMatMul", matrices(b, batch, inner, columns))
    return _Labelled(product.reshape([sizes[label] for label in batch + rows + columns]), batch + rows + columns)
