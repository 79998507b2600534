"""Python's numbers keep Python's rules through branches and loops. An int is exact, or the run says where it is not."""

import enum
import operator

import numpy as np
import pytest

import gkviz
from tests.support import assert_close

X = np.array([1, 2, 3], "float32")
LARGEST, LEAST = 2**63 - 1, -(2**63)


def repeated(turns, step, start):
    return gkviz.while_loop(lambda k, n: k < turns, lambda k, n: (k + 1, step(n)), 0, start)[1]


def at_run_time(x, number):
    return gkviz.cond(x[0] > 0, lambda: number, lambda: type(number)(0))


def fibonacci(turns):
    return gkviz.while_loop(lambda k, a, b: k < turns, lambda k, a, b: (k + 1, b, a + b), 0, 0, 1)[1]


def factorial(n):
    return gkviz.while_loop(lambda k, f: k <= n, lambda k, f: (k + 1, f * k), 1, 1)[1]


def counters(x):
    def turn(up, down, total):
        up += 2
        return up, down - 1, total + up

    return gkviz.while_loop(lambda up, down, total: down > -5, turn, 0, 3, 0)


def stores(x, number):
    y = x.astype("int8")
    y[0] = at_run_time(x, number)
    return y


def stops_on_a_flag(x):
    return gkviz.while_loop(lambda done, y: np.logical_not(done), lambda done, y: (y.sum() > 50, y * 2), False, x)


def stops_on_an_inverted_flag(x):
    return gkviz.while_loop(lambda done, y: ~done, lambda done, y: (done | (y.sum() > 50), y * 2), False, x)


def restarts_from_a_python_int(x):
    return repeated(2, lambda n: gkviz.cond(n == 1, lambda: 2**62, lambda: n + n), np.int64(1))


double = gkviz.function(lambda n: n + n)
Level = enum.IntEnum("Level", "low high")

EXACT = {
    "counters": counters,
    "doubling": lambda x: repeated(62, lambda n: n + n, 1),
    "to the largest": lambda x: repeated(63, lambda n: n + n + 1, 0),
    "to the least": lambda x: repeated(63, lambda n: n << 1, -1),
    "fibonacci": lambda x: fibonacci(91),
    "factorial": lambda x: factorial(20),
    "congruential": lambda x: repeated(50, lambda n: (n * 1103515245 + 12345) % 2**31, 7),
    "collatz": lambda x: repeated(40, lambda n: gkviz.cond(n % 2 == 1, lambda: 3 * n + 1, lambda: n // 2), 27),
    "nested": lambda x: repeated(6, lambda n: repeated(10, double, n), 1),
    "kept": lambda x: x * (gkviz.function(lambda: 3)() * 2),
    "narrow": lambda x: (x.astype("int8") + at_run_time(x, 127), x.astype("uint64") * at_run_time(x, 3)),
    "stored": lambda x: stores(x, -128),
    "compared": lambda x: x.astype("int8") < at_run_time(x, 256),
    "clipped": lambda x: np.clip(x.astype("uint8"), at_run_time(x, -1), at_run_time(x, 257)),
    "NumPy's wrap": lambda x: np.add(at_run_time(x, LARGEST), 1),
    "divmod": lambda x: (*divmod(at_run_time(x, -7), 2), *divmod(7, at_run_time(x, -2))),
    "bools": lambda x: (at_run_time(x, True) + True, x * (at_run_time(x, True) / 2)),
    "a bool in a loop": lambda x: repeated(2, lambda flag: flag ^ True, True) + at_run_time(x, True),
    "a flag": stops_on_a_flag,
    "an inverted flag": stops_on_an_inverted_flag,
    "an enum": lambda x: x * (at_run_time(x, 2) + Level.high),
    "types": lambda x: x * (isinstance(at_run_time(x, 2), int) + isinstance(at_run_time(x, 2.0), float)),
}

TOO_LARGE = {
    "doubling": lambda x: repeated(63, lambda n: n + n, 1),
    "subtracting": lambda x: repeated(63, lambda n: n - -n, 1),
    "shifting": lambda x: repeated(63, lambda n: n << 1, 1),
    "squaring": lambda x: repeated(6, lambda n: n**2, 2),
    "in place": lambda x: repeated(63, lambda n: operator.iadd(n, n), 1),
    "a counter near the end": lambda x: repeated(3, lambda n: n + 1, LARGEST - 2),
    "a long stride": lambda x: repeated(3, lambda n: n - 2**62, 0),
    "a counter from a branch": lambda x: repeated(3, lambda n: n + 1, at_run_time(x, LARGEST)),
    "fibonacci": lambda x: fibonacci(93),
    "factorial": lambda x: factorial(21),
    "kept": lambda x: repeated(63, double, 1),
    "kept, with no loop": lambda x: double(gkviz.function(lambda: 2**62)()),
    "nested": lambda x: repeated(8, lambda n: repeated(8, lambda m: m + m, n), 1),
    "switch": lambda x: repeated(63, lambda n: gkviz.switch(x.argmin(), [double, operator.neg], n), 1),
    "on the way": lambda x: at_run_time(x, 2**40) ** 2 % 7,
    "a huge shift": lambda x: 1 << at_run_time(x, LARGEST),
    "a huge power": lambda x: at_run_time(x, 3) ** LARGEST,
    "beside a NumPy int": lambda x: gkviz.cond(x[0] > 0, lambda: 2**62, lambda: x.argmax()) * 2,
    "after a NumPy int": restarts_from_a_python_int,
    "int8": lambda x: x.astype("int8") + at_run_time(x, 128),
    "uint64": lambda x: x.astype("uint64") + at_run_time(x, -1),
    "where": lambda x: np.where(x > 1, x.astype("int16"), at_run_time(x, 2**15)),
    "stored": lambda x: stores(x, 300),
}


def runners(program, device, folder):
    gkviz.save(program, folder / "saved.ir")
    for one in (program, gkviz.load(folder / "saved.ir")):
        yield lambda one=one: gkviz.evaluate(one, {"x": X})
        yield lambda one=one: gkviz.compile(one, verify=True).run({"x": X}, device)


@pytest.mark.parametrize("name", EXACT)
def test_same_result_as_python(name, device, tmp_path):
    expected = EXACT[name](X)
    for run in runners(gkviz.trace(EXACT[name], X), device, tmp_path):
        for actual, wanted in zip(run(), expected if isinstance(expected, tuple) else [expected], strict=True):
            assert_close(actual, wanted)


@pytest.mark.parametrize("name", TOO_LARGE)
def test_an_int_that_does_not_fit_names_its_line(name, device, tmp_path):
    for run in runners(gkviz.trace(TOO_LARGE[name], X), device, tmp_path):
        with pytest.raises(gkviz.InputError, match=r"python_numbers\.py, line \d+: the Python int .* does not fit"):
            run()


def test_check_gives_no_verdict_on_an_int_that_does_not_fit():
    assert gkviz.check(gkviz.compile(gkviz.trace(EXACT["doubling"], X)))
    with pytest.raises(gkviz.InputError, match="does not fit in int64"):
        gkviz.check(gkviz.compile(gkviz.trace(TOO_LARGE["doubling"], X)))


@pytest.mark.parametrize("name", ["add", "sub", "mul", "floordiv", "mod", "lshift", "rshift", "xor", "neg", "abs"])
def test_each_operator_is_exact_or_refused_at_the_limits(name):
    function = getattr(operator, name)
    numbers = [LEAST, -(2**32), -1, 0, 1, 63, 64, 2**31, LARGEST]
    seconds = [-1, 0, 1, 62, 63, 64, 200] if "shift" in name else numbers
    arity = 1 if name in ("neg", "abs") else 2

    def traced(i, j):
        choices = [[lambda n=n: n for n in pool] for pool in (numbers, seconds)]
        return function(*(gkviz.switch(i, choices[0]), gkviz.switch(j, choices[1]))[:arity])

    compilation = gkviz.compile(gkviz.trace(traced, np.int64(0), np.int64(0)))
    for i, j in np.ndindex(len(numbers), len(seconds)):
        try:
            expected = traced(i, j)
        except (ZeroDivisionError, ValueError):
            expected = None
        if expected is not None and LEAST <= expected <= LARGEST:
            assert compilation.run({"i": i, "j": j}, "cpu")[0].item() == expected
        else:
            with pytest.raises(gkviz.InputError, match=r"does not fit|Python refuses"):
                compilation.run({"i": i, "j": j}, "cpu")


def checks(module):
    return sum(node.op == "ScalarCheck" for node in module.nodes.values())


def test_only_what_may_overflow_is_checked():
    assert checks(gkviz.trace(lambda x: repeated(5, lambda y: y * 2, x), X).module) == 0
    assert checks(gkviz.trace(counters, X).module) == 1
    kept = gkviz.trace(EXACT["kept"], X)
    assert (checks(kept.module), checks(gkviz.compile(kept).module)) == (1, 0)


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda x: repeated(2, lambda n: n + n, 2**63), "must fit in int64"),
        (lambda x: at_run_time(x, 1) + 2**63, "too large"),
        (lambda x: pow(at_run_time(x, 2), 5, 7), "modulus"),
        (lambda x: [1, 2] * at_run_time(x, 2), "list cannot be repeated"),
    ],
)
def test_what_cannot_be_traced_names_the_users_line(function, advice):
    with pytest.raises(gkviz.InputError, match=rf"python_numbers\.py, line \d+: .*{advice}"):
        gkviz.trace(function, X)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: 1.0 / at_run_time(x, 0), np.inf),
        (lambda x: at_run_time(x, 1.0) // 0.0, np.inf),
        (lambda x: at_run_time(x, 1.0) % 0.0, np.nan),
        (lambda x: at_run_time(x, 0) ** -1, np.inf),
        (lambda x: at_run_time(x, 2.0) ** 5000, np.inf),
        (lambda x: at_run_time(x, -8.0) ** 0.5, np.nan),
        (lambda x: at_run_time(x, 2**53 + 1) == float(2**53), True),
        (lambda x: at_run_time(x, 2**53 + 1) / 3, float(2**53) / 3),
    ],
)
def test_floats_follow_float64_where_python_differs(function, expected):
    np.testing.assert_equal(gkviz.compile(gkviz.trace(function, X)).run({"x": X})[0], expected)
