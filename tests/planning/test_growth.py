"""The work of compiling grows in proportion to the graph. It is counted in function calls, and never timed."""

import cProfile
import pstats

import numpy as np
import pytest

import gkviz
from gkviz.ir import Change
from gkviz.planning.why_not import MAX_PRICED_OPS
from tests.support import assert_runs_right, f32

X = f32(8, 8)


def shared_gradient(n):
    def update(g, *weights):
        for weight in weights:
            weight -= g * 0.1

    return gkviz.trace(update, *[X] * (n + 1))


def concatenation(n):
    return gkviz.trace(lambda *xs: np.concatenate([np.exp(x) for x in xs]), *[X] * n)


def readers(n):
    def function(x):
        shared = np.exp(x)
        return tuple(shared * (i + 2.0) for i in range(n))

    return gkviz.trace(function, X)


def broadcast_readers(n):
    def function(row, *xs):
        shared = np.exp(row)
        return tuple(x / shared for x in xs)

    return gkviz.trace(function, f32(8), *[X] * n)


def writes(n):
    def update(weight, g):
        for _ in range(n):
            weight += g

    return gkviz.trace(update, X, X)


def products(n):
    def function(x, w):
        for _ in range(n):
            x = x + np.tanh(x @ w)
        return x

    return gkviz.trace(function, X, X)


def calls_made(function, *arguments):
    profile = cProfile.Profile()
    profile.runcall(function, *arguments)
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize(
    ("shape", "planner", "n"),
    [
        (shared_gradient, "mindspore", 200),
        (concatenation, "traffic", 60),
        (concatenation, "traffic", 450),
        (concatenation, "mindspore", 600),
        (readers, "unfused", 200),
        (readers, "mindspore", 600),
        (broadcast_readers, "mindspore", 400),
        (writes, "unfused", 100),
    ],
)
def test_four_times_the_ops_take_about_four_times_the_calls(shape, planner, n):
    """Both sizes are on one side of the limits on an area, as ops that do not fit it make more kernels."""
    small, large = (calls_made(gkviz.compile, shape(size), planner) for size in (n, 4 * n))
    assert large < 5 * small


def test_the_history_does_not_copy_a_wide_tuple_for_each_output():
    n = 500
    decisions = (one for record in gkviz.compile(readers(n), "unfused").history for one in record.decisions)
    changes = [change for one in decisions for change in one.changes if isinstance(change, Change)]
    assert sum(len(change.after.inputs) for change in changes if change.after) < 30 * n


@pytest.mark.parametrize(("n", "launches"), [(40, 1), (300, 1)])
def test_traffic_fuses_the_pieces_of_a_wide_concatenation(n, launches):
    compilation = gkviz.compile(concatenation(n), verify=True)
    assert compilation.cost.launches == compilation.kernels.launches.sum() == launches
    assert_runs_right(compilation, "cpu")


def test_merging_many_operands_at_once_can_be_vetoed():
    compilation = gkviz.compile(concatenation(40))
    (row,) = compilation.decisions.query("kind == 'operands_merged'").index
    producer, consumer = compilation.decisions.subjects[row]
    home = compilation.veto(row).plan.home
    assert home[producer] != home[consumer]


def test_a_concatenation_that_no_launch_can_take_is_a_library_call():
    compilation = gkviz.compile(concatenation(401))
    assert "Concat_1 is a library call" in compilation.why_not("Exp_1", "Concat_1").reason
    assert compilation.cost.launches == compilation.kernels.launches.sum()


def test_why_not_names_a_huge_merge_but_does_not_price_it():
    compilation = gkviz.compile(products(MAX_PRICED_OPS // 2), "unfused")
    first, *_, last = compilation.plan.home
    answer = compilation.why_not(first, last)
    assert len(answer.larger) == len(compilation.plan.home)
    assert "1,500 ops, which is too many to price" in answer.outlook
    assert answer.before.launches == answer.after.launches == 0
