"""Matrix products."""

import math
import string
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gkviz.frontends.onnx.operators.table import lowers
from gkviz.frontends.onnx.operators.terms import sliced, transposed
from gkviz.ops.expansion import Term
from gkviz.ops.table import require


@lowers("MatMul")
def matmul(a: Term, b: Term) -> Term:
    return a.then("MatMul" if b.rank <= 2 else "BatchMatMul", b)


@lowers("Gemm")
def gemm(
    a: Term, b: Term, c: Term | None = None, *, alpha: float = 1.0, beta: float = 1.0, transA: int = 0, transB: int = 0
) -> Term:
    y = _scaled(a.then("MatMul", b, transpose_a=bool(transA) and a.rank > 1, transpose_b=bool(transB)), alpha)
    return (y + _scaled(c, beta) if c and beta else y).cast(a.dtype)


def _scaled(x: Term, factor: float) -> Term:
    is_whole = x.dtype.startswith(("int", "uint"))
    return x if factor == 1 else (x.cast("float64") if is_whole and factor % 1 else x) * factor


class _Labelled(NamedTuple):
    """An operand of Einsum, with a label for each axis."""

    term: Term
    labels: Sequence[str]

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.labels, self.term.shape, strict=True))

    def ordered(self, labels: Iterable[str]) -> Term:
        return transposed(self.term, map(self.labels.index, labels))

    def summed_to(self, kept: Iterable[str]) -> "_Labelled":
        wanted = set(kept)
        axes = [axis for axis, label in enumerate(self.labels) if label not in wanted]
        return _Labelled(self.term.sum(axes, False), [label for label in self.labels if label in wanted])

    def diagonal(self) -> "_Labelled":
        """With each label once. The diagonal of a flattened square is a strided slice."""
        x = self
        for label in list((Counter(self.labels) - Counter(set(self.labels))).elements()):
            pair = [axis for axis, other in enumerate(x.labels) if other == label][:2]
            rest = [axis for axis in range(len(x.labels)) if axis not in pair]
            moved = transposed(x.term, rest + pair)
            *outer, rows, columns = moved.shape
            require(rows == columns, f"the label {label} has the sizes {rows} and {columns}")
            term = sliced(moved.reshape((*outer, rows * rows)), {len(rest): slice(None, None, rows + 1)})
            x = _Labelled(term, [*(x.labels[axis] for axis in rest), label])
        return x


@lowers("Einsum")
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

    product = matmul(matrices(a, batch, rows, inner), matrices(b, batch, inner, columns))
    return _Labelled(product.reshape([sizes[label] for label in batch + rows + columns]), batch + rows + columns)
