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
        return _Labelled(self.term.sum(axes, False), [label for label in self.labels if label in wanted])

    def diagonal(self) -> _Labelled:
        """With each label once. The diagonal of a flattened square is a strided slice."""
        x = self
        for label in list((Counter(self.labels) - Counter(set(self.labels))).elements()):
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
    left, arrow, right = equation.replace(" ", "").partition("->")
    pairs = zip(operands, left.split(","), strict=True)
    labelled = [_Labelled(x, _labels(text, x.rank - len(text.replace("...", "")))) for x, text in pairs]
    counts = Counter(label for x in labelled for label in x.labels)
    once = "".join(sorted(label for label, times in counts.items() if times == 1 and label.isalpha()))
    result = _labels(right if arrow else f"...{once}", sum(label.isdigit() for label in counts))
    require(len(set(result)) == len(result) and counts.keys() >= set(result), f"{equation} has no such result")

    product, *others = (x.diagonal() for x in labelled)
    for position, other in enumerate(others, 1):
        product = _contracted(product, other, {*result, *(label for x in others[position:] for label in x.labels)})
    return product.summed_to(result).ordered(result)


def _labels(text: str, hidden: int) -> list[str]:
    """The axes that an ellipsis stands for are numbered from the last, so that they line up as in broadcasting."""
    before, ellipsis, after = text.partition("...")
    require(set(before + after) <= set(string.ascii_letters), f"{text} is not a list of labels")
    return [*before, *(str(number) for number in reversed(range(hidden if ellipsis else 0))), *after]


def _contracted(a: _Labelled, b: _Labelled, kept: set[str]) -> _Labelled:
    """The product of two operands, summed over the labels that nothing later needs, as one matrix product."""
    a, b = a.summed_to(kept.union(b.labels)), b.summed_to(kept.union(a.labels))
    sizes = a.sizes | {label: size for label, size in b.sizes.items() if size != 1 or label not in a.labels}
    batch = [label for label in a.labels if label in b.labels and label in kept]
    inner = [label for label in a.labels if label in b.labels and label not in kept]
    rows, columns = ([label for label in x.labels if label not in batch + inner] for x in (a, b))

    def matrices(x: _Labelled, *groups: list[str]) -> Term:
        labels = [label for group in groups for label in group]
        whole = x.ordered(labels).broadcast([sizes[label] for label in labels])
        return whole.reshape([math.prod(sizes[label] for label in group) for group in groups])

    product = matrices(a, batch, rows, inner).then("BatchMatMul", matrices(b, batch, inner, columns))
    return _Labelled(product.reshape([sizes[label] for label in batch + rows + columns]), batch + rows + columns)
