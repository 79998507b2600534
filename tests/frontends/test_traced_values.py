"""Traced functions against NumPy itself, element by element: at special values, in each dtype, to the sign of zero."""

import operator
import warnings

import numpy as np
import pytest

import gkviz
from tests.support import copies, f32

DTYPES = ["bool", "int8", "int64", "uint8", "float16", "float32", "float64"]
BINARY_UFUNCS = {
    ufunc.__name__: ufunc
    for ufunc in vars(np).values()
    if isinstance(ufunc, np.ufunc) and ufunc.nin == 2 and not ufunc.signature
}


def special(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if np.dtype(dtype).kind == "f":
        limits = np.finfo(dtype)
        return np.array([0, -0.0, 0.5, 1, -1, 2.5, -7, 30, limits.max, np.inf, -np.inf, np.nan], dtype)
    limits = np.iinfo(dtype)
    return np.append(np.array([0, 1, 2, 12, -1, -8]).astype(dtype), np.array([limits.min, limits.max], dtype))


def in_numpy(function, inputs):
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = function(**inputs)
    return [*(results if isinstance(results, tuple | list) else [results]), *inputs.values()]


def assert_follows_numpy(function, device=None, *, ulps=4, signs=True, **inputs):
    """In `evaluate`, and compiled if a device is given. What the function writes into its inputs counts too."""
    program = gkviz.trace(function, **inputs)
    runs = [lambda given: gkviz.evaluate(program, given)]
    if device:
        runs.append(lambda given: gkviz.compile(program, verify=True).run(given, device))
    expected = in_numpy(function, {name: x.copy() for name, x in inputs.items()})
    for run in runs:
        mine = copies(inputs)
        for position, (actual, wanted) in enumerate(zip((*run(mine), *mine.values()), expected, strict=True)):
            assert_same(actual, np.asarray(wanted), ulps, signs, f"result {position}")


def assert_same(actual, expected, ulps, signs, label):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), label
    if actual.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, label)
        return
    limits = np.finfo(actual.dtype)
    actual, expected = actual.astype("float64"), expected.astype("float64")
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(actual, expected, ulps * float(limits.eps), ulps * float(limits.tiny), err_msg=label)
    if signs:
        zeros = (expected == 0) & (actual == 0)
        np.testing.assert_array_equal(np.signbit(actual[zeros]), np.signbit(expected[zeros]), label)


@pytest.mark.parametrize("name", BINARY_UFUNCS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_outer_of_every_binary_ufunc(name, dtype):
    outer, x, y = BINARY_UFUNCS[name].outer, special(dtype), special("int8" if name == "ldexp" else dtype)
    if name == "power" and y.dtype.kind == "i":
        y = y[y >= 0]
    try:
        in_numpy(lambda x, y: outer(x, y), {"x": x, "y": y})
    except TypeError:
        with pytest.raises(gkviz.InputError, match=r"test_traced_values\.py, line"):
            gkviz.trace(lambda x, y: outer(x, y), x, y)
        return
    signs = name not in ("maximum", "minimum", "fmax", "fmin")  # the sign of max(0, -0) is left open
    assert_follows_numpy(lambda x, y: outer(x, y), signs=signs, x=x.reshape(2, -1), y=y)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64"])
def test_the_rarer_ufuncs_on_each_device(dtype, device):
    def function(x):
        unary = (np.cbrt, np.fix, np.signbit, np.deg2rad, np.degrees, np.conjugate)
        binary = [np.heaviside, np.hypot, np.copysign, np.logaddexp2, np.float_power]
        binary += [np.gcd, np.lcm] if dtype == "int8" else []
        return [*(f(x) for f in unary), *(f.outer(x, x) for f in binary), *np.modf(x)]

    assert_follows_numpy(function, device, x=special(dtype))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_nextafter_and_ldexp_are_exact(dtype):
    limits = np.finfo(dtype)
    x = np.append(special(dtype), np.array([limits.smallest_subnormal, -limits.tiny, 1 + limits.eps], dtype))
    reach = limits.maxexp - limits.minexp + limits.nmant
    n = np.array([0, 1, -1, limits.maxexp, limits.minexp - limits.nmant - 1, reach - 1, -reach, 2**31 - 1, -(2**31)])
    assert_follows_numpy(lambda x, n: (np.nextafter.outer(x, x), np.ldexp.outer(x, n)), "cpu", ulps=0, x=x, n=n)


ROOTS = {
    "operator": lambda x, p: (x**0.5, x ** x.dtype.type(0.5), x ** np.float64(0.5), x ** np.array([0.5], x.dtype)),
    "in place": lambda x, p: operator.ipow(x, 0.5),
    "ufunc": lambda x, p: (np.power(x, 0.5), np.power(x, 0.5, dtype="float64"), np.float_power(x, 0.5)),
    "scalars": lambda x, p: (x[0] ** 0.5, x[1] ** 0.5, np.power(x[0], 0.5), x[0, ...] ** 0.5, x[:1] ** p.reshape(1)),
    "one for each": lambda x, p: x ** np.full(3, 0.5, x.dtype),
    "traced": lambda x, p: (x**p, x ** (p * 4), x ** gkviz.cond(p > 0, lambda: 0.5, lambda: 2.0)),
    "masked": lambda x, p: operator.setitem(x, x < 1, x[x < 1] ** 0.5) or (),
    "other shortcuts": lambda x, p: [x**exponent for exponent in (-1, 0, 1, 2, 2.0, -0.5, 3)],
}


@pytest.mark.parametrize("name", ROOTS)
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_power_is_a_root_where_it_is_in_numpy(name, dtype, device):
    assert_follows_numpy(ROOTS[name], device, x=np.array([-np.inf, -0.0, 4], dtype), p=np.dtype(dtype).type(0.5))


@pytest.mark.parametrize("dtype", DTYPES)
def test_rounding(dtype, device):
    decimals = [0] if dtype == "bool" else [0, 1, 3, -1]
    x = special(dtype)[:6] if "int" in dtype else special(dtype)
    assert_follows_numpy(lambda x: [np.round(x, count) for count in decimals], device, x=x)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_the_sign_of_a_product_that_is_zero(dtype, device):
    def function(x, y):
        ones = [(x[0, :1], y[0, :1]), (x[:1, :1], y[:1, :1]), (x[0, 0], y[0, 0]), (x[0, :1], y[None, :1, :1])]
        dots = [np.dot(a, b) for a, b in [*ones, (x[0], y[0]), (x[:, :1], y[:1]), (x, y[0, 0]), (x[None], y[0, 0])]]
        return *dots, np.inner(*ones[0]), np.tensordot(*ones[0], 1), np.matmul(*ones[0]), x.mean(()), x.sum()

    assert_follows_numpy(function, device, x=np.full((2, 2), -0.0, dtype), y=np.ones((2, 2), dtype))


def augmented(x, y, m):
    z = y.copy()
    z[x < 0] *= 0.1
    z[m] += x[m]
    z[x > 1] -= y[x > 1]
    z[m] /= y[0, 1]
    z[z > 0] **= 2
    z[~m] //= 0.3
    x[x < 0] %= 3
    m[m] ^= y[m] > 1
    return z


def along_some_axes(x, y, m):
    rows, columns, z = m[:, 0], m[0], x.reshape(2, 2, 3).copy()
    x[rows] *= y[0]
    x[:, columns] += y[:, :1]
    x[rows, 1] -= 1
    x[y[:, 0].argmax(), columns] += 5
    x[rows, None, 1:] = y[0, 1:]
    x[1][columns] *= 3
    x[y.sum() > 0] += 1
    z[1, :, rows] += y[0, :2]
    z[..., m[:2, :3]] *= y[:2, :1]
    return z


def picked_and_put_back(x, y, m):
    kept = x[m]
    x[...] = 0
    x[m] = np.where(kept > 1, np.exp(kept), 2 - y[m]).clip(0, 3)
    return y[m].sum(), y[m[:, 0]].mean(), np.std(y[y > 0] * 2), kept.max(initial=0)


def ufuncs_with_where(x, y, m):
    np.add(x, y, out=x, where=m)
    np.copyto(y, 0, where=m[0])
    return np.divide(x, y, out=np.zeros_like(x), where=y != 0), np.sqrt(x, out=np.ones_like(x, "float64"), where=x > 0)


def diagonals(x, y, m):
    np.fill_diagonal(y, x[0, :2])
    of_matrices = [np.diag(x, k) for k in (0, 1, -2, 9)]
    of_vectors = [np.diag(v, k) for v in (np.where(m[0], x[0], -np.inf), m[0], x[0, :0]) for k in (0, 2, -1)]
    cube = x.reshape(2, 3, 2)
    return *of_matrices, *of_vectors, np.diagflat(x[:2], 1), cube.diagonal(0, 2, 0), np.trace(m), cube.trace(-1, 1, 2)


def skipping_nan(x, y, m):
    z = np.where(m & (np.arange(4) > 0), x, np.nan)
    functions = (np.nansum, np.nanprod, np.nanmax, np.nanmin, np.nanmean, np.nanstd)
    return *(function(z, axis=0) for function in functions), np.nanvar(z, 0, ddof=2)


IDIOMS = {
    "augmented masked updates": augmented,
    "masks along some axes": along_some_axes,
    "picked and put back": picked_and_put_back,
    "ufuncs with where": ufuncs_with_where,
    "reductions with where": lambda x, y, m: (
        np.where(m, x, np.nan).sum(where=m),
        x.sum(0, where=m[0], initial=2),
        m.sum(initial=2),
        x.prod(1, where=m, initial=y[0, 0], keepdims=True),
        x.max(0, where=m, initial=-np.inf),
        x[:0].min(0, initial=1),
        (x > 0).all(1, where=m),
        x.any(0, where=[True, False, True, True]),
        x.mean(0, where=m),
        x.var(1, where=m, ddof=1),
        np.std(x, 0, mean=y[:1]),
        np.add.reduce(np.ones((3, 4)), where=m),
    ),
    "reduce and accumulate": lambda x, y, m: (
        np.logical_xor.reduce(m, 1),
        np.logical_and.reduce(m, initial=False),
        np.bitwise_or.reduce(x.astype("int8"), None, where=m, keepdims=True),
        np.hypot.reduce(x[:1]),
        np.logaddexp.reduce(x),
        np.fmin.reduce(x, 1, initial=1, where=m),
        np.add.accumulate(m),
        np.maximum.accumulate(x, 1),
        np.multiply.outer(x[0], 2.0),
    ),
    "diagonals": diagonals,
    "covariances": lambda x, y, m: (
        np.cov(x),
        np.cov(x[0]),
        np.cov(x[0], y[0], bias=True),
        np.cov(x, m, rowvar=False, ddof=2),
        np.cov(x[:1], rowvar=False, ddof=0),
        np.cov(x, fweights=[1, 2, 3, 1], aweights=abs(y[0])),
        np.cov(x, dtype="float32"),
        np.corrcoef(x, y),
        np.average(x, 0, [1, 2, 3]),
    ),
    "skipping NaN": skipping_nan,
}


@pytest.mark.parametrize("name", IDIOMS)
def test_ordinary_numpy(name, device):
    x, y = np.random.default_rng(3).normal(0.5, 2, (2, 3, 4)).astype("float32")
    m = np.array([[1, 0, 1, 1], [0, 0, 1, 0], [1, 0, 0, 1]], bool)
    assert_follows_numpy(IDIOMS[name], device, ulps=100, signs=False, x=x, y=y, m=m)


@pytest.mark.parametrize("mode", ["reflect", "symmetric", "wrap"])
def test_a_pad_of_any_width(mode, device):
    widths = [2, 3, ((0, 1), (4, 3)), ((11, 0), (2, 17))]
    x = np.arange(12, dtype="float32").reshape(3, 4)
    assert_follows_numpy(lambda x: [np.pad(part, width, mode) for part in (x, x[:1]) for width in widths], device, x=x)


def mask_of_a_changed_input(x):
    kept = x[x > 0]
    x -= 1
    x[x > 0] = kept


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (mask_of_a_changed_input, "different masks"),
        (lambda x: x[x > 0] + x[x > 1], "different masks"),
        (lambda x: len(x[x > 0]), "depends on the data"),
        (lambda x: x[x > 0].cumsum(), "depends on the data"),
        (lambda x: x[x[0] > 0].sum(0), "depends on the data"),
        (lambda x: x[x[0] > 0] @ x, "depends on the data"),
        (lambda x: x[x[0] > 0, [0]], "another array"),
        (lambda x: x[x[0, :2] > 0], "does not match"),
        (lambda x: operator.imul(x.astype("int32")[x > 0], 0.5), "cannot be written into a int32"),
        (lambda x: x.max(where=x > 0), "needs initial="),
        (lambda x: x.sum(where=x), "takes booleans"),
        (lambda x: np.subtract.reduce(x), "subtract.reduce cannot be traced"),
        (lambda x: np.round(x > 0, 1), "only to 0 decimals"),
        (lambda x: np.pad(x, 1, "reflect", reflect_type="odd"), "even reflections"),
        (lambda x: np.pad(x[:0], 1, "wrap"), "empty axis"),
    ],
)
def test_what_cannot_be_traced_names_the_users_line(function, advice):
    with pytest.raises(gkviz.InputError, match=rf"test_traced_values\.py, line \d+: .*{advice}"):
        gkviz.trace(function, f32(3, 3))
