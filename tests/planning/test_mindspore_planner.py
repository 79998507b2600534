"""The `mindspore` planner gives the answers of MindSpore 1.5.1, and says why."""

import json

import numpy as np
import pytest

import gkviz
from gkviz.ir import Regroup
from tests.nvrtc import assert_compiles_for_gpu
from tests.support import assert_runs_right, corpus, corpus_files, f32

FLAGS = {"default": (False, False), "stitch": (True, False), "recompute": (False, True), "both": (True, True)}
LAYERNORM = "split/generated/layernorm_fwd_4096x1024.json"


def replayed(compilation):
    """The areas that the recorded decisions lead to."""
    area = {op: {op} for op in compilation.plan.home}
    for action, ops in (c for d in compilation.split.decisions for c in d.changes if isinstance(c, Regroup)):
        if action == "merge":
            joined = set().union(*(area[op] for op in ops))
            area |= dict.fromkeys(joined, joined)
        for op in ops if action == "detach" else ():
            area[op].remove(op)
            area[op] = {op}
    return {frozenset(ops) for ops in area.values()}


@pytest.mark.parametrize("name", corpus_files("split/*/*.json"))
def test_plan_is_the_expected_one(name):
    path = corpus(name)
    order = [op["output_desc"][0]["tensor_name"] for op in json.loads(path.read_text())["op_desc"]]
    first = gkviz.compile(gkviz.load(path), "unfused", verify=True)
    for setting, expected in json.loads(path.with_suffix(".expected.json").read_text()).items():
        stitch, recompute = FLAGS[setting]
        compilation = first.with_planner("mindspore", stitch=stitch, recompute=recompute)
        assert replayed(compilation) == {frozenset(area.ops) for area in compilation.plan.areas}
        differs = any(decision.outcome == "differs" for decision in compilation.split.decisions)
        assert differs == ("error" in expected or "defects" in expected), setting
        actual = [
            {
                "ops": sorted(area.ops + area.recomputed, key=order.index),
                "mode": area.mode,
                "stitch_ops": list(area.stitch),
                "stitch_atomic_ops": list(area.atomic_stitch),
                "recompute_ops": sorted(area.recomputed),
            }
            for area in compilation.plan.areas
        ]
        if not differs:
            assert actual == [area | {"recompute_ops": sorted(area["recompute_ops"])} for area in expected["areas"]], (
                setting
            )


def test_wide_layernorm_is_five_kernels_that_run(device):
    compilation = gkviz.compile(gkviz.load(corpus(LAYERNORM)), "mindspore")
    assert [len(area.ops) for area in compilation.plan.areas] == [1, 1, 3, 3, 3]
    assert list(compilation.kernels.launches) == [1] * 5
    assert_runs_right(compilation, device)


def test_wide_layernorm_compiles_for_sm_90():
    for planner in ("mindspore", "unfused"):
        assert_compiles_for_gpu(gkviz.compile(gkviz.load(corpus(LAYERNORM)), planner))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)], indirect=True)
def test_wide_layernorm_is_timed_against_unfused(device):
    fused = gkviz.compile(gkviz.load(corpus(LAYERNORM)), "mindspore")
    table = gkviz.compare({"unfused": fused.with_planner("unfused"), "mindspore": fused}, device=device)
    assert list(table.launches) == [11, 5]
    full, row, vector = 4096 * 1024 * 4, 4096 * 4, 1024 * 4
    assert table.bytes[1] == 5 * full + 9 * row + 2 * vector  # the variance is an output too
    assert (table.time_us > 0).all()
    assert table.device.str.startswith(device).all()


@pytest.mark.parametrize(("width", "outcome"), [(1023, "merged"), (1024, "refused")])
def test_a_decision_holds_the_values_that_it_saw(width, outcome):
    compilation = gkviz.compile(gkviz.trace(lambda x: np.sqrt(x.sum(-1)), f32(8, width)), "mindspore")
    (decision,) = compilation.split.decisions
    assert (decision.subjects, decision.outcome) == (("ReduceSum_1", "Sqrt_1"), outcome)
    (check,) = (check for check in decision.checks if "atomic" in check.condition)
    assert check.passed == (outcome == "merged")
    assert f"the row has {width} elements" in check.value.replace(",", "")
    assert bool(decision.changes) == check.passed


def test_areas_that_a_write_makes_cyclic_are_repaired(device):
    def update(w, x):
        y = x + 1
        total = (y * w).sum(0)  # reads the old w, so it must run between y and the write
        w[...] = y
        return total, y

    compilation = gkviz.compile(gkviz.trace(update, f32(8, 8), f32(8, 8)), "mindspore", verify=True)
    assert_runs_right(compilation, device)
