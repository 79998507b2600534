"""Where a traced tensor or a program meets an array that is not a plain one, or a plain array that cannot hold it."""

import math
import operator

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import gkviz

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # of np.matrix

X = np.array([[1.0, 500.0], [2.0, 3.0]])


class Saturating(np.ndarray):
    def __add__(self, other):
        return np.minimum(np.add(self, other), 1)


class Tagged(np.ndarray):
    def __array_finalize__(self, other):
        self.tag = getattr(other, "tag", "")


class Stored:
    """It only holds elements, as a data set in a file does."""

    shape, dtype = X.shape, X.dtype

    def __array__(self, dtype=None, copy=None):
        return X.copy()


WITH_OWN_RULES = {
    "MaskedArray": lambda: np.ma.array(X, mask=X > 9),
    "matrix": lambda: np.matrix(X),
    "Series": lambda: pd.Series([1, np.nan]),
    "DataFrame": lambda: pd.DataFrame(X),
    "FloatingArray": lambda: pd.array([1.5, None]),
    "csr_matrix": lambda: scipy.sparse.csr_matrix(X),
    "Saturating": lambda: X.view(Saturating),
}
AT_LINE = r"test_array_likes\.py, line \d+: "


@pytest.mark.parametrize("name", WITH_OWN_RULES)
def test_it_is_refused_as_an_input(name):
    array = WITH_OWN_RULES[name]()
    with pytest.raises(gkviz.InputError, match=f"{AT_LINE}the input x_w is a {name}"):
        gkviz.trace(lambda x: x["w"].sum(), {"w": array})
    program = gkviz.trace(lambda x: x.sum(), gkviz.TensorType(array.shape, "float64"))
    compilation = gkviz.compile(program)
    for run in (
        lambda given: gkviz.evaluate(program, given),
        compilation.run,
        compilation.session,
        compilation.session({}).run,
        lambda given: gkviz.check(compilation, given),
    ):
        with pytest.raises(gkviz.InputError, match=f"the input x is a {name}, .* np.asarray"):
            run({"x": array})


def test_a_list_of_masked_arrays_is_refused_as_an_input():
    with pytest.raises(gkviz.InputError, match="the input x is a list of arrays with rules"):
        gkviz.evaluate(gkviz.trace(lambda x: x.sum(), X), {"x": list(WITH_OWN_RULES["MaskedArray"]())})


USES = {
    "on the right": lambda x, array: x * array,
    "on the left": lambda x, array: array * x,
    "compared": lambda x, array: array < x,
    "a product": lambda x, array: array @ x,
    "in a ufunc": lambda x, array: np.maximum(array, x),
    "in a function": lambda x, array: np.where(x > 0, array, x),
    "in place": lambda x, array: operator.imul(array, x),
    "assigned": lambda x, array: operator.setitem(x, ..., array),
    "returned": lambda x, array: array,
    "in a loop": lambda x, array: gkviz.while_loop(lambda y: x.sum() < 0, lambda y: y, array),
}


@pytest.mark.parametrize("name", WITH_OWN_RULES)
@pytest.mark.parametrize("use", USES)
def test_it_is_refused_as_a_constant(name, use):
    array = WITH_OWN_RULES[name]()
    with pytest.raises(gkviz.InputError, match=f"{AT_LINE}.*rules that a plain array lacks"):
        gkviz.trace(lambda x: USES[use](x, array), gkviz.TensorType(array.shape, "float64"))


def test_a_masked_array_is_refused_as_an_index_and_is_not_made():
    for function in (lambda x: x[np.ma.array([True, True], mask=[0, 1])], lambda x: np.ma.masked_invalid(x)):
        with pytest.raises(gkviz.InputError, match=f"{AT_LINE}.*rules that a plain array lacks"):
            gkviz.trace(function, X)


def test_harmless_arrays_are_taken(tmp_path):
    mapped = np.memmap(tmp_path / "x", X.dtype, "w+", shape=X.shape)
    mapped[...] = X
    for array in (mapped, X.view(Tagged), Stored()):
        program = gkviz.trace(lambda x, constant=array: x + constant, array)
        for result in (gkviz.evaluate(program, {"x": array}), gkviz.compile(program).run({"x": array}, "cpu")):
            np.testing.assert_array_equal(result[0], X + X)


def test_the_user_may_convert():
    series = pd.Series([4.0, 5.0])
    program = gkviz.trace(lambda x: x * np.asarray(series, like=x), X)
    np.testing.assert_array_equal(gkviz.evaluate(program, {"x": X})[0], X * [4, 5])


def test_asarray_refuses_the_writes_that_numpy_would_share():
    def through_the_tensor(x):
        table = np.zeros((2, 2))
        np.asarray(table[1:], like=x)[0] += x[0]
        return x + table

    def through_the_array(x):
        table = np.zeros((2, 2))
        row = np.asarray(table, like=x)[0]
        table[0] = 1
        return x + row

    def with_no_array_left(x):
        total = np.asarray(np.arange(4.0).reshape(2, 2), like=x)
        total += x
        return total

    for function in (through_the_tensor, through_the_array):
        with pytest.raises(gkviz.InputError, match=f"{AT_LINE}this tensor shares its memory with a plain array"):
            gkviz.trace(function, X)
    (total,) = gkviz.evaluate(gkviz.trace(with_no_array_left, X), {"x": X})
    np.testing.assert_array_equal(total, with_no_array_left(X))


INTO_A_PLAIN_ARRAY = {
    "an element": lambda x, out: operator.setitem(out, 0, x.sum()),
    "a slice": lambda x, out: operator.setitem(out, slice(None), x[0]),
    "a list": lambda x, out: operator.setitem(out, slice(None), [x.sum(), 1]),
    "at a traced index": lambda x, out: operator.setitem(out, x.argmin(), 1),
    "under a traced mask": lambda x, out: operator.setitem(out, x[0] > 1, 1),
    "added to an element": lambda x, out: operator.setitem(out, 0, out[0] + x.sum()),
    "flat": lambda x, out: operator.setitem(out.flat, 0, x.sum()),
    "fill": lambda x, out: out.fill(x.sum()),
    "in place": lambda x, out: operator.iadd(out, x[0]),
    "out": lambda x, out: np.sum(x, 0, out=out),
    "where": lambda x, out: np.add(x[0], 1, out=out, where=x[0] > 1),
    "copyto": lambda x, out: np.copyto(out, x[0]),
    "put": lambda x, out: np.put(out, 0, x.sum()),
    "add.at": lambda x, out: np.add.at(out, [0], x.sum()),
    "fill_diagonal": lambda x, out: np.fill_diagonal(np.diag(out), x.sum()),
    "array": lambda x, out: np.array([x.sum(), 1], out.dtype),
    "full": lambda x, out: np.full(2, x.sum(), out.dtype),
    "fromiter": lambda x, out: np.fromiter(x[0], out.dtype),
    "a scalar type": lambda x, out: out.dtype.type(x.sum()),
    "a size": lambda x, out: np.zeros(x.argmax(), out.dtype),
    "math": lambda x, out: math.sqrt(x.sum()),
}


@pytest.mark.parametrize("case", INTO_A_PLAIN_ARRAY)
@pytest.mark.parametrize("dtype", ["float64", "float16", "int32", "bool"])
def test_writing_into_a_plain_array_advises_like(case, dtype):
    line = INTO_A_PLAIN_ARRAY[case].__code__.co_firstlineno
    with pytest.raises(gkviz.InputError, match=rf"test_array_likes\.py, line {line}: .*like=x"):
        gkviz.trace(lambda x: INTO_A_PLAIN_ARRAY[case](x, np.zeros(2, dtype)), X)


def test_the_users_own_error_is_left_as_it_is():
    def function(x):
        assert not hasattr(x, "strides")
        return int("one")

    with pytest.raises(ValueError, match="invalid literal"):
        gkviz.trace(function, X)
