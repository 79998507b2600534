"""A traced function means what it means in NumPy."""

import collections
import copy

import numpy as np
import pytest
import scipy.special

import gkviz
from tests.support import assert_close, copies, f32


def in_place(x, i):
    y = x * 2
    y += 1
    x -= y
    return y, x * 3


def scalars_are_immutable(x, i):
    totals, total, count = [], x[0, 0] * 1, i.sum()
    for k in range(3):
        total += x[0, k]
        totals.append(total)
    count /= 2
    x -= x[0, 0]
    return np.stack(totals), count


def python_numbers_stay_weak(x, i):
    scale = gkviz.cond(x.sum() > 0, lambda: 1.0, lambda: 2.0)
    _, grown = gkviz.while_loop(lambda k, x: k < 3, lambda k, x: (k + 1, x + k), 0, x)
    return scale * x, grown, x * gkviz.function(lambda x: x.shape[0])(x), np.where(x > 0, x, scale)


def dead_branch_after_a_write(x, i):
    @gkviz.function
    def step():
        x[...] = x + 1
        return gkviz.cond(x.sum() > 0, lambda: i * 2, lambda: i * 3)

    step()
    return i + 1


def slice_updates(x, i):
    y = np.zeros_like(x)
    row = y[1]
    y[1:3, ::-2] = x[:2, :3]
    y[:, 0] = 5
    y[1:] += x[:-1]
    y[2][3] = x[0, 0]
    row *= 2
    y[:, 1:] = y[:, :-1]
    x[0] -= row
    x[None, 3, ::4] = [[1, 2]]
    return y, row, x[0] + 1


def indexed_updates(x, i):
    y = x.copy()
    y[y < 0] = 0
    y[np.arange(4), i[2:]] -= 1
    y[i[:2]] = x[3]
    y[x[:, 0] > 0] = 7
    y[i[2]] *= 2
    row = y[x[:, 0].argmax()]
    row -= 1
    np.clip(x, -1, 1, out=x)
    return y


def counters_follow_python(x, i):
    def turn(k, x):
        return k + 1, x * ((k > 0) * 0.5) + ((k > 0) + (k > 1)) - k**-1 + 2.0**-k + k**2 - ((k > 1) & True)

    count, y = gkviz.while_loop(lambda k, x: k < 4, turn, 1, x)
    return y, x * np.sqrt(count), x / np.maximum(count, 1), x * (count / 2), x * -(count > 1)


Pair = collections.namedtuple("Pair", "first second")


def structures_are_kept(x, i):
    pair, cache, items = gkviz.function(lambda x, mask: (Pair(x + 1, {"b": i * 2}), mask, [x * 2]))(x, None)
    state = gkviz.while_loop(
        lambda s: s["k"] < 2, lambda s: {"k": s["k"] + 1, "y": (s["y"][0] * 2,)}, {"k": 0, "y": (x,)}
    )
    return pair.first if cache is None else -x, pair.second["b"], *items + [x * 3], state["y"][0]  # noqa: RUF005


def copies_are_their_own(x, i):
    old, kept = copy.copy(x), copy.deepcopy({"x": x})
    total = np.zeros_like(x[0, 0])
    alias = total
    x *= 3
    total += 1
    grown = gkviz.while_loop(lambda k, y: k < 2, lambda k, y: (k + 1, y * 2), 0, x * 1)[1]
    grown += 1
    return old, kept["x"], alias, grown


def types_are_seen(x, i):
    answers = isinstance(x, np.ndarray), np.isscalar(x.sum()), np.isscalar(x), isinstance(x.sum(), np.float32)
    assert f"{x.sum():.3f}"
    return x[0, :4] * np.array(answers)


def updates_anywhere(x, i):
    y, z = x.copy(), x.reshape(2, 3, 4) * 1
    y[:, i[1]] = x[:, 5]
    y[i[2], 2:] = 0
    y[:, [0, 3]] += x[:, :2]
    y[1::2, i[4:]] = [7, 8]
    y[..., x[0] > 0] = -9
    y[np.array([True, False, False, True]), 1:3] = 4
    z[i[:2], 1:, [3, 0]] = x[:2, :2]
    z[:, i[:3], i[1:4]] = x[:2, :3]
    x[:] = y[None]
    return y, z


def arrays_like_a_tensor(x, i):
    counts = np.zeros((3, 4), "float32", like=x)
    np.add.at(counts, i % 3, x.T)
    np.add.at(counts, (slice(1, None), i % 2), 1)
    table = np.asarray(np.arange(12.0).reshape(6, 2), like=x)
    return counts, table[i], np.eye(6, like=x)[i], np.array([[x[0, 0], 1], [i[1], 2]], like=x), np.arange(3, like=x)


def what_is_a_scalar(x, i):
    s, z, kept = x.sum(), np.zeros_like(x[0, 0]), []
    for y in (np.inner(i, i), np.nan_to_num(s), np.clip(s, None, None), +z, s.T, s.reshape(()), np.where(s, s, z)):
        kept.append(y)
        y += 1
    return tuple(kept)


FUNCTIONS = {
    "scalar or array": what_is_a_scalar,
    "counters": counters_follow_python,
    "structures": structures_are_kept,
    "copies": copies_are_their_own,
    "type tests": types_are_seen,
    "updates anywhere": updates_anywhere,
    "like": arrays_like_a_tensor,
    "plain indices": lambda x, i: (x[range(4), i[:4]], x[:, np.arange(6) > 2], x[np.eye(4, 6, dtype=bool)]),
    "einsum": lambda x, i: (
        np.einsum("ij,kj->ik", x, x, optimize=True),
        np.einsum("...j,j", x, i),
        np.einsum("ii", x[:, :4]),
        np.einsum("ij->ji", x),
        np.einsum("i,i,i->", i, i, i),
        np.einsum("ij,kj", x > 0, x < 0),
        np.inner(x, x[:2]),
    ),
    "numbers as arrays": lambda x, i: (np.dot(2.0, x), np.clip(0.5, x, x + 1), np.append(x, 1.0), (x > 0) ** 2),
    "odds and ends": lambda x, i: (
        np.nan_to_num(np.where(x > 1, np.inf, np.where(x < 0, np.nan, x)), nan=2, posinf=9),
        np.tril(i),
        np.logical_or.reduce(x > 1),
        np.column_stack([x.T, i]),
        x.reshape(3, 8, order="C"),
    ),
    "slice updates": slice_updates,
    "indexed updates": indexed_updates,
    "index arrays": lambda x, i: (
        x[np.arange(4), i[:4]],
        x[1:, i],
        x[2, i],
        x[..., None, i[3]],
        x[i[:4, None], i],
        x.reshape(2, 3, 4)[:, i[:3], [0, -1, 2]],
        x.reshape(2, 3, 4)[1, :, i[:2]],
        np.take_along_axis(x, i[None, :3], axis=1),
    ),
    "extremes": lambda x, i: (
        x.argmax(),
        np.argmin(x, axis=0, keepdims=True),
        (x > 0).argmax(-1),
        np.where(x > 1, np.nan, x).argmin(1),
        np.argsort(x, 0),
        np.sort(x),
        np.ptp(x, axis=1),
        np.count_nonzero(i),
    ),
    "scans": lambda x, i: (
        x.cumsum(),
        np.cumsum(x, axis=1),
        i.cumsum(),
        np.cumprod(x, 0),
        np.diff(x, 2),
        np.diff(x > 0),
    ),
    "pads": lambda x, i: (
        np.pad(x, 1),
        np.pad(x, ((0, 2), (1, 0)), constant_values=-np.inf),
        *(np.pad(x, ((0, 3), (2, 1)), mode=mode) for mode in ("edge", "wrap", "reflect", "symmetric")),
        np.pad(i, (6, 0), "symmetric"),
    ),
    "norms": lambda x, i: (
        np.linalg.norm(x),
        np.linalg.norm(i),
        *(np.linalg.norm(x, order, axis=-1, keepdims=True) for order in (None, 0, 1, 3, np.inf, -np.inf)),
    ),
    "rearranging": lambda x, i: (
        np.flip(x, 1),
        np.roll(x, 7),
        np.roll(x, (1, -2), (0, 1)),
        np.repeat(x, 2, axis=0),
        i.repeat([0, 1, 2, 1, 0, 3]),
        np.tril(x, 1),
        np.triu(x > 0),
        np.vstack([x, i]),
        np.hstack([i, 7]),
        *np.array_split(x, 3),
    ),
    "contractions": lambda x, i: (
        np.outer(x[0], i),
        np.tensordot(x, x),
        np.tensordot(x.reshape(2, 2, 6), x, ([2], [1])),
        np.dot(x, x.reshape(2, 6, 2)),
        np.dot(x, x[0, 0]),
    ),
    "bits": lambda x, i: (i & 3, ~i | 8, i ^ (i << 2), -i >> 1, i << 40),
    "more maths": lambda x, i: (
        np.log2(abs(x)),
        np.log10(i + 1),
        np.exp2(x),
        np.logaddexp(x, i),
        np.round(x * 3),
        x.round(1),
        np.round(i * 7, -1),
        *divmod(x, 0.7),
    ),
    "keywords": lambda x, i: (
        np.sum(a=x, axis=0, dtype="float64", out=None, keepdims=True),
        np.add(x, i, dtype="float32"),
        np.var(x, correction=1),
        np.reshape(x, shape=(3, 8), order="C"),
        np.clip(a=x, a_min=0, a_max=None),
        np.ones_like(x, shape=(2,), dtype=int),
        np.transpose(a=x, axes=(1, 0)),
        np.astype(x, np.float16),
    ),
    "scalars": scalars_are_immutable,
    "weak": python_numbers_stay_weak,
    "dead branch": dead_branch_after_a_write,
    "wide bounds": lambda x, i: (i.astype("uint8") > -1, np.clip(i.astype("uint8"), -1, 300), i < 2**40),
    "swapped bytes": lambda x, i: x + np.arange(6).astype(">f4"),
    "arithmetic": lambda x, i: (2 - x) / (1 + x**2) % 0.7 + abs(-x) // 0.3,
    "promotion": lambda x, i: (
        x + i,
        i / 2,
        i * 2,
        i + 0.5,
        x * np.float64(2),
        x.astype("float16") * 2,
        i.sum(),
        (x > 0).sum(),
    ),
    "statistics": lambda x, i: (x.mean(), x.var(1, ddof=1), np.std(x, axis=(0, 1), keepdims=True), i.mean(), x.sum(())),
    "choices": lambda x, i: (
        np.where((x > 0) & ~(x > 1), x, 0),
        np.clip(x, -0.5, 0.5),
        x.clip(max=0),
        np.where(i, 1, 0.5),
    ),
    "views": lambda x, i: (
        x.T,
        x.reshape(-1, 2, 3).transpose(2, 0, 1),
        x[1:, ::-2],
        x[None, ..., -1],
        np.moveaxis(x[None], 0, 2),
    ),
    "joins": lambda x, i: (
        np.concatenate([x, x[:1]]),
        np.stack([x, x], 1),
        *np.split(x, 2, axis=1),
        np.tile(i, (2, 1)),
    ),
    "gathers": lambda x, i: (np.take(x, i, axis=1), x.T[i], np.take(x, [[0, 23]])),
    "products": lambda x, i: (x @ x.T, x @ x[0], x[:, 0] @ x, x[0] @ x[1], x[None] @ x.T, np.dot(x, x.T)),
    "special": lambda x, i: (scipy.special.erf(x), scipy.special.expit(x), np.maximum.reduce(x), np.ones_like(i)),
    "empty": lambda x, i: (x[:0] + 1, x[:0].sum(0), x[:, :0].sum(0), x[:0].T @ x[:0]),
    "in place": in_place,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_same_result_as_numpy(name, device):
    inputs = {"x": np.random.default_rng(0).normal(size=(4, 6)).astype("float32"), "i": np.arange(6, dtype="int32")}
    program = gkviz.trace(FUNCTIONS[name], **inputs)
    theirs = copies(inputs)
    expected = FUNCTIONS[name](**theirs)
    expected = (*(expected if isinstance(expected, tuple) else [expected]), *theirs.values())
    for run in (lambda given: gkviz.evaluate(program, given), lambda given: gkviz.compile(program).run(given, device)):
        mine = copies(inputs)
        for one, other in zip((*run(mine), *mine.values()), expected, strict=True):
            assert_close(one, other)


@gkviz.function
def endless(x):
    return endless(x)


def update_beside(x, other):
    x += 1


def update_through_a_view(x):
    columns = x.T
    columns += 1


def update_a_part_in_a_loop(x):
    row = x[0]

    def body(total):
        x[...] = x + 1
        return total + row

    return gkviz.while_loop(lambda total: total.sum() < 9, body, row * 0)


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda x: x if x.sum() > 0 else -x, "use np.where, gkviz.cond"),
        (lambda x: np.linalg.inv(x), "np.linalg.inv cannot be traced"),
        (lambda x: x.choose([0, 1]), "choose cannot be traced"),
        (lambda x: np.add.at(x.astype("int64"), [0], -0.6), "would round each sum"),
        (lambda x: gkviz.function(lambda cache: cache.append(x * 2))([x]), "cannot change a list"),
        (lambda x: x.view("int32"), "view cannot be traced"),
        (lambda x: setattr(x, "shape", (9,)), "x.reshape"),
        (lambda x: np.eye(3)[x.argmax(0)], "like=x"),
        (lambda x: np.einsum("ij,jk", x), "with these arguments"),
        (lambda x: x[np.array([True, False])], "did not match"),
        (lambda x: np.sum(x.astype("float16"), 0, out=x[0]), "out must be float16"),
        (lambda x: np.add.reduce(x.astype("float16"), out=x[0]), "out must be float16"),
        (lambda x: gkviz.while_loop(lambda k: k < 3, lambda k: k + 2**-k, 0), "write 2.0"),
        (lambda x: gkviz.cond(x.any(), lambda: {"a": x, "b": -x}, lambda: {"b": x, "a": -x}), "the same types"),
        (lambda x: gkviz.cond(x.any(), lambda: (x, None), lambda: (x, ())), "the same types"),
        (lambda x: np.asarray(x), "leave out np.asarray"),
        (lambda x: x[: x.argmax()], "ends of a slice"),
        (lambda x: x[3], "out of bounds"),
        (lambda x: np.squeeze(x, 0), "np.squeeze cannot be traced with these arguments"),
        (lambda x: np.pad(x, 1, "mean"), "mode mean is not supported"),
        (lambda x: np.linalg.norm(x, 2), "along one axis only"),
        (lambda x: x.__setitem__(x > 0, x[0]), "to one number"),
        (update_a_part_in_a_loop, "shares its memory with a view"),
        (lambda x: x[x > 0], "use np.take or np.where"),
        (lambda x: x + x[:, :2], "do not broadcast"),
        (lambda x: np.add(x, x, casting="no"), "with these arguments"),
        (lambda x: x.reshape(9, order="F"), "with these arguments"),
        (lambda x: round(x.sum()), "no value to convert"),
        (lambda x: x.astype("uint64") == x.astype("int64"), "cannot be compared"),
        (lambda x: gkviz.while_loop(lambda s: s < 3, lambda s: 0.5, 0), "Python int.*Python float"),
        (lambda x: endless(x), "nested more than 50 deep"),
        (lambda x: update_beside(x, gkviz.function(lambda x: x.reshape(-1))(x)), "shares its memory"),
        (lambda x: update_beside(gkviz.cond(x.sum() > 0, lambda: x, lambda: -x), x), "shares its memory"),
        (update_through_a_view, "shares its memory with a view"),
    ],
)
def test_what_cannot_be_traced_names_the_users_line(function, advice):
    with pytest.raises(gkviz.InputError, match=rf"test_tracing\.py, line \d+: .*{advice}"):
        gkviz.trace(function, f32(3, 3))


def test_a_kept_function_is_shared_only_while_it_does_the_same():
    factor = [2]
    scale = gkviz.function(lambda x: x * factor[0])

    def function(x):
        x = scale(scale(x))
        factor[0] = 5
        return scale(x)

    program = gkviz.trace(function, f32(1))
    assert len(program.module.functions) == 3
    assert gkviz.evaluate(program, {"x": np.ones(1, "float32")})[0] == 20


def test_random_inputs_suit_their_uses():
    program = gkviz.trace(lambda a, b, i: np.log(a * 2)[i] + b, f32(3), f32(500), gkviz.TensorType((500,), "int32"))
    inputs = program.random_inputs(seed=3)
    assert inputs["a"].min() > 0 > inputs["b"].min()
    assert set(inputs["i"]) == {0, 1, 2}
    assert (inputs["b"] == program.random_inputs(seed=3)["b"]).all()


def test_random_inputs_see_through_branches():
    def function(t, i, a):
        return gkviz.cond(t.sum() > 0, lambda t, i: np.sqrt(t)[i], lambda t, i: np.log(t)[i], t, i), np.arcsin(a)

    program = gkviz.trace(function, f32(3, 40), gkviz.TensorType((50,), "int32"), f32(50))
    assert all(np.isfinite(output).all() for output in gkviz.evaluate(program, program.random_inputs()))


def test_inputs_never_share_a_name():
    assert list(gkviz.trace(lambda a, a_0: a[0] - a_0, (f32(1),), f32(1)).inputs) == ["a_0", "a_0_"]


def test_a_numpy_scalar_is_an_input_that_cannot_change():
    def step(x, row, rate):
        x[row][0] = 5
        rate *= 0.5
        return x * rate

    inputs = {"x": np.ones((2, 2), "float32"), "row": np.int64(1), "rate": np.float32(3)}
    program, expected = gkviz.trace(step, **inputs), step(**copy.deepcopy(inputs))
    assert program.written == {"x"}
    assert_close(gkviz.compile(program).run(inputs)[0], expected)
    assert program.with_shapes(x=(3, 2)).written == {"x"}


def test_other_arguments_are_passed_as_they_are():
    def function(weights, axis, mask, function):
        return {"y": function(weights.first + weights.second["b"], axis=axis), "mask": mask}

    weights = Pair(f32(2, 3), collections.OrderedDict(b=f32(3)))
    program = gkviz.trace(function, weights, 0, None, function=np.sum)
    assert list(program.inputs) == ["weights_first", "weights_second_b"]
    assert [y.shape for y in gkviz.evaluate(program, program.random_inputs())] == [(3,)]
    assert program.with_shapes((4, 5)).inputs["weights_second_b"] == f32(5)
    with pytest.raises(gkviz.InputError, match="x needs a TensorType or an example array, not a tuple"):
        gkviz.trace(lambda x: x, (2, 3))
