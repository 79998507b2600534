"""A plan's cost counts each kernel as often as it runs, or says that it is for one turn."""

import numpy as np
import pytest

import gkviz
from gkviz.planning.run_counts import MAX_CALLS
from tests.support import corpus, f32

TENSOR_BYTES = 4 * 2**20


def repeat(turns, body, x):
    return gkviz.while_loop(lambda i, x: i < turns, lambda i, x: (i + 1, body(x)), np.int32(0), x)[1]


def passes_over_the_tensor(compilation):
    """Each kernel on it reads it and writes it. A counter's few bytes round away."""
    return round(compilation.cost.nbytes / (2 * TENSOR_BYTES))


def compiled(function, planner="traffic"):
    return gkviz.compile(gkviz.trace(function, f32(2**20)), planner)


@pytest.mark.parametrize("planner", ["traffic", "mindspore", "unfused"])
@pytest.mark.parametrize("turns", [0, 1, 1000])
def test_a_loop_with_a_known_count(turns, planner):
    compilation = compiled(lambda x: repeat(turns, np.tanh, x), planner)
    assert passes_over_the_tensor(compilation) == turns
    assert not compilation.cost.per_turn
    assert "per turn" not in compilation.summary()


def test_a_python_int_counts_turns_too():
    def doubling(x):
        return gkviz.while_loop(lambda n, x: n < 1000, lambda n, x: (n + n, np.tanh(x)), 1, x)[1]

    assert passes_over_the_tensor(compiled(doubling)) == 10


def test_nested_loops_multiply():
    assert passes_over_the_tensor(compiled(lambda x: repeat(7, lambda y: repeat(5, np.tanh, y), x))) == 35


def test_a_function_that_is_not_inlined_counts_for_each_call():
    kept = gkviz.function(lambda x: np.tanh(x))
    program = gkviz.trace(lambda x: kept(kept(kept(x))), f32(2**20))
    assert passes_over_the_tensor(gkviz.compile(program, skip=["inline"])) == 3


@pytest.mark.parametrize(
    "function",
    [lambda x: gkviz.while_loop(lambda x: x[0] > 0.1, np.tanh, x), lambda x: repeat(MAX_CALLS, np.tanh, x)],
    ids=["decided by the data", "too long to follow"],
)
def test_any_other_loop_is_priced_per_turn(function):
    compilation = compiled(function)
    assert passes_over_the_tensor(compilation) == 1
    assert compilation.cost.per_turn
    assert compilation.summary().endswith("moved per turn")


def test_a_branch_is_no_loop():
    assert not gkviz.compile(gkviz.load(next(corpus("ir/2.10.0/if_else").glob("*validate*")))).cost.per_turn
