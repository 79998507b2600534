"""Schedules, and the index arithmetic under them."""

import random

import numpy as np
import pytest

import gkviz
from gkviz.kernels.index import Index, coordinates, position
from tests.nvrtc import assert_compiles_for_gpu
from tests.support import assert_runs_right, f32, in_one_area, softmax


def value(index, at):
    def digit(d):
        return (value(d.source, at) if isinstance(d.source, Index) else at) // d.divisor % d.size

    return index.offset + sum(digit(d) * stride for d, stride in index.terms)


@pytest.mark.parametrize("seed", range(200))
def test_index_arithmetic_is_integer_arithmetic(seed):
    rng = random.Random(seed)
    plain = np.arange(extent := rng.choice([24, 60, 64, 97]))
    index = Index.over("c", extent)
    for _ in range(5):
        a, b, c = (rng.randint(1, 9) for _ in range(3))
        step = rng.choice(
            [
                lambda x, a=a, b=b, c=c: x // a * b + x % a * c,
                lambda x, a=a: x * -1 + 10**6 * a,
                lambda x, b=b: x % (4 * b),
            ]
        )
        index, plain = step(index), step(plain)
        assert (value(index, np.arange(extent)) == plain).all()
        assert index.least <= plain.min() <= plain.max() < index.extent


def test_splitting_and_joining_a_position_cancels():
    at = Index.over("r", 12) * 35 + Index.over("c", 35)
    assert position(coordinates(at, (3, 4, 5, 7)), (3, 4, 5, 7)) == at


@pytest.mark.parametrize(
    ("shape", "axis", "schedule"),
    [
        *(((rows, cols), 1, "row") for rows, cols in [(1, 1), (3, 2), (9, 33), (64, 128), (5, 1000), (2, 40_001)]),
        *(((rows, cols), 0, "column") for rows, cols in [(2, 3), (33, 65), (300, 128)]),
        ((5, 7, 9), 1, "column"),
        ((5, 7, 16), (0, 2), "row"),
        ((5, 7, 9), None, "row"),
    ],
)
def test_softmax_is_one_launch_over_any_axes(shape, axis, schedule, device):
    compilation = in_one_area(gkviz.trace(lambda x: softmax(x, axis), f32(*shape)))
    assert compilation.kernels[["schedule", "launches", "bytes"]].values.tolist() == [[schedule, 1, 8 * np.prod(shape)]]
    assert_runs_right(compilation, device)


@pytest.mark.parametrize("shape", [(), (1,), (7,), (3, 5), (33, 1000), (2, 70_001), (700, 1024)])
def test_pointwise_with_broadcasts(shape, device):
    program = gkviz.trace(lambda x, y, z: x * y + z, f32(*shape), f32(*shape[-1:]), f32(*shape[:-1], 1))
    assert_runs_right(gkviz.compile(program), device)


def transposed_update(x):
    x[...] = x.T + 1


def swap(x, y):
    old = x.copy()
    x[...] = y
    y[...] = old


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x.sum(1, keepdims=True).T + x, "read by other rows"),
        (lambda x: (x - x.sum(1, keepdims=True)).max(0), "in other loops"),
        (lambda x: np.exp(x) @ x, "library call"),
        (transposed_update, "would overwrite elements"),
    ],
)
def test_a_second_launch_says_why(function, reason, device):
    compilation = in_one_area(gkviz.trace(function, f32(40, 40)))
    (kernel,) = compilation.launched
    assert kernel.launches == 2
    assert reason in kernel.schedule.launches[1].reason
    assert_runs_right(compilation, device)


def test_two_inputs_can_be_swapped(device):
    assert_runs_right(in_one_area(gkviz.trace(swap, f32(50), f32(50))), device)


def test_indices_are_64_bit_where_sizes_need_it():
    program = gkviz.trace(
        lambda x, y: (x * y).max(1), gkviz.TensorType((70_000, 1), "int8"), gkviz.TensorType((40_000,), "int8")
    )
    compilation = in_one_area(program)
    assert "const long long r" in compilation.cuda_source(compilation.kernels.name[0])
    assert_compiles_for_gpu(compilation)


def test_each_line_of_an_op_is_marked_with_it():
    (kernel,) = gkviz.compile(gkviz.sample("gelu")).launched
    (source,) = kernel.cuda.values()
    marked = [line for line, op in zip(source.text.splitlines(), source.line_ops, strict=True) if op == "Tanh_1"]
    assert [line.strip() for line in marked] == ["const float Tanh_1 = tanhf(Mul_3);"]
