"""Seeded random programs and plans. A program is a plain NumPy function, so NumPy itself is the oracle."""

import random

import numpy as np

import gkviz
from gkviz.planning.area_graph import running_order

SIZES = [1, 2, 3, 4, 8, 17, 40]


def _view(rng, x):
    axis = rng.randrange(x.ndim) if x.ndim else None
    choices = [lambda: x.reshape(-1), lambda: x[None]]
    if x.ndim:
        key = (slice(None),) * axis + (rng.choice([slice(None, None, -1), slice(None, None, 2), slice(-3, None), 0]),)
        choices += [
            lambda: x[key],
            lambda: x.transpose(rng.sample(range(x.ndim), x.ndim)),
            lambda: x.reshape(x.shape[::-1]),
            lambda: np.concatenate([x, x * 2], axis) if x.size < 2000 else x,
            lambda: np.tile(x, 2) if x.size < 2000 else x,
            lambda: np.take(x, [0, -1, 0], axis),
        ]
    return rng.choice(choices)().copy()


def _reduction(rng, x):
    axes = tuple(rng.sample(range(x.ndim), rng.randint(min(1, x.ndim), x.ndim)))
    return rng.choice([np.mean, np.max, np.min])(x, axis=axes, keepdims=rng.random() < 0.7)


def _fits(a, b):
    pairs = list(zip(a.shape[::-1], b.shape[::-1], strict=False))
    return all(m == n or 1 in (m, n) for m, n in pairs) and np.prod(np.broadcast_shapes(a.shape, b.shape)) <= max(
        7999, a.size, b.size
    )


def _step(rng, values, depth):
    x = rng.choice(values[-4:] if rng.random() < 0.6 else values)
    y = rng.choice([other for other in values if other is x or _fits(x, other)])
    kind = rng.choices(["unary", "binary", "view", "reduce", "product", "call"], [3, 6, 3, 3, 0.5, 1.5 * (depth > 0)])[
        0
    ]
    if kind == "unary":
        return rng.choice([np.tanh, np.abs, np.negative, lambda v: v * 0.5 + 1])(x)
    if kind == "binary":
        return rng.choice([np.add, np.subtract, np.maximum, lambda a, b: np.tanh(a * b)])(x, y)
    if kind == "product":
        return np.tanh(x @ x.T / x.shape[1]) if x.ndim == 2 and x.shape[0] < 50 else x + 1
    if kind != "call":
        return (_view if kind == "view" else _reduction)(rng, x)

    seed, seen = rng.random(), list(values)

    def body(argument):  # a closure over everything in scope
        inner, local = random.Random(seed), [*seen, argument]
        for _ in range(inner.randint(1, 3)):
            local.append(_step(inner, local, depth - 1))
        return np.tanh(argument + local[-1].mean())

    how = rng.choice(["plain", "deferred", "tuple", "branch", "case", "loop"])
    if how == "branch":
        return gkviz.cond(seen[0].reshape(-1)[0] > 0.123, body, np.negative, x)
    if how == "case":
        return gkviz.switch((seen[1].reshape(-1)[0] > 0.123).astype("int32"), [np.abs, body], x)
    if how == "loop":
        return gkviz.while_loop(lambda i, v: i < 2, lambda i, v: (i + 1, body(v)), 0, x)[1].copy()
    if how == "tuple":
        first, second = gkviz.function(lambda v: (body(v), v * 2))(x)
        return first - second
    kept = gkviz.function(body, defer_inline=how == "deferred")
    return kept(kept(x))


def random_function(seed, depth=2, sizes=SIZES, most=64_000):
    """A function, and its inputs. With `depth` 0 it has one body."""
    rng = random.Random(seed)
    shape = [most + 1]
    while np.prod(shape) > most:
        shape = [rng.choice(sizes) for _ in range(rng.randint(1, 3))]
        shape[-1] = shape[0] if rng.random() < 0.3 else shape[-1]
    generator = np.random.default_rng(seed)
    inputs = {name: generator.normal(size=size) for name, size in {"a": shape, "b": shape, "c": shape[-1:]}.items()}

    def function(a, b, c):
        rng, values = random.Random(seed), [a, b, c]
        for _ in range(rng.randint(4, 22)):
            values.append(_step(rng, values, depth))
            target = rng.choice([a, b, c])
            if rng.random() < 0.2 and (sources := [v for v in values if v.shape == target.shape and v is not target]):
                target[...] = rng.choice(sources)
        return (values[-1], *rng.sample(values, 2))

    return function, inputs


def random_plan(compilation, seed):
    """Any valid plan: random merges and recomputed ops, with those that break a rule left out."""
    rng, graph = random.Random(seed), compilation.split.graph
    areas = [gkviz.Area([name]) for name in graph.ops]
    for _ in range(rng.choice([1, 3, 10]) * len(areas)):
        first, second = rng.choice(areas), rng.choice(areas)
        if first is second:
            operands = [x.name for op in first.ops + first.recomputed for x in graph.module.operands(graph.ops[op])]
            copies = [name for name in operands if name in graph.ops][:1]
        else:
            copies = []
        ops = dict.fromkeys(first.ops + second.ops)
        recomputed = {name: None for name in (*first.recomputed, *second.recomputed, *copies) if name not in ops}
        trial = [area for area in areas if area not in (first, second)] + [gkviz.Area(ops, recomputed=recomputed)]
        try:
            running_order(graph, gkviz.Plan(trial))
        except gkviz.PlanError:
            continue
        areas = trial
    return gkviz.Plan(areas)
