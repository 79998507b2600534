"""The default planner."""

import statistics

import numpy as np
import pytest

import gkviz
from gkviz.ir import Regroup
from tests.support import assert_runs_right, corpus, corpus_files, f32, softmax

MOST_LAUNCHES = {
    **dict.fromkeys(["softmax", "logsoftmax", "rmsnorm", "layernorm_fwd", "bias_dropout_residual"], 1),
    **dict.fromkeys(["layernorm_bwd", "lamb"], 2),
    **dict.fromkeys(["batchnorm", "clip_by_global_norm"], 3),
}


@pytest.mark.parametrize("family", MOST_LAUNCHES)
def test_launches_of_model_like_graphs(family):
    for name in corpus_files(f"split/generated/{family}_*"):
        assert gkviz.compile(gkviz.load(corpus(name))).kernels.launches.sum() <= MOST_LAUNCHES[family], name


def test_it_moves_far_fewer_bytes_than_mindspores_rules():
    ratios = []
    for name in (*corpus_files("split/generated/*softmax*_8192x*"), *corpus_files("split/generated/*norm*_8192x*")):
        compilation = gkviz.compile(gkviz.load(corpus(name)))
        ratios.append(compilation.with_planner("mindspore").cost.nbytes / compilation.cost.nbytes)
    assert statistics.geometric_mean(ratios) >= 2.2


def step(x, y):
    x -= 0.1 * y


def many_steps(*arrays):
    for x, y in zip(arrays[::2], arrays[1::2], strict=True):
        step(x, y)


def dear_then_two_products(x, w):
    wide = np.tile(x * 2, (1, 64))
    first = (wide + 1) @ w
    return (wide * first.sum(1, keepdims=True)).max(1)


@pytest.mark.parametrize(
    ("function", "shapes", "launches", "said"),
    [
        (softmax, [(300, 700)], 1, "Merged ReduceMax_1 into Sub_1"),
        (lambda x: (x.sum(1), x.max(1)), [(300, 700)], 1, "Merged the siblings"),
        (many_steps, [(n, 3) for n in (5, 5, 9, 9, 70, 70)], 1, "Packed the independent areas"),
        (dear_then_two_products, [(600, 8), (512, 4)], 4, "Copied Mul_1 and Tile_1"),
        (lambda x: (y := np.exp(x)) + y @ x, [(64, 64)], 3, "MatMul_1 lies on a path between them"),
    ],
)
def test_what_it_does_and_says(function, shapes, launches, said):
    compilation = gkviz.compile(gkviz.trace(function, *(f32(*shape) for shape in shapes)), verify=True)
    assert compilation.kernels.launches.sum() == launches
    assert any(said in decision.sentence for decision in compilation.split.decisions)
    assert_runs_right(compilation, "cpu")
    assert not any(area.atomic_stitch for area in compilation.plan.areas)


def test_each_merge_records_what_it_saves_and_they_add_up():
    compilation = gkviz.compile(gkviz.trace(softmax, f32(300, 700)))
    saved, groups = 0, {op: {op} for op in compilation.plan.home}
    for decision in compilation.split.decisions:
        figures = {check.condition: check.value.split(" → ") for check in decision.checks}
        assert figures.keys() == {"time falls", "no more launches", "no more bytes", "no more work"}
        saved += np.subtract(*map(int, figures["no more launches"]))
        for change in decision.changes:
            assert isinstance(change, Regroup)
            joined = set().union(*(groups[op] for op in change.ops))
            groups |= dict.fromkeys(joined, joined)
    assert saved == 4
    assert groups["Exp_1"] == set(compilation.plan.areas[0].ops)
