"""Simplifying, clustering, splitting and removing redundant outputs."""

import numpy as np
import pytest

import gkviz
from gkviz import Area, Plan
from gkviz.passes import redundant_outputs, simplify
from gkviz.passes.cluster import cluster
from tests.graphs import after_pass, assert_rewrites, dump
from tests.support import assert_runs_right, f32

KERNEL = "k(p) graph_kernel: e = Exp(p); n = Neg(p); "


def test_constants_fold():
    program = gkviz.trace(lambda x: x * np.exp(np.zeros_like(x)), f32(4))
    result, _ = after_pass(program, simplify.fold_constants)
    assert list(result.module.steps) == ["Mul_1"]


def test_common_subexpressions_merge():
    before = "m(x): a = Exp(x); b = Exp(x); c = Sub(a, x); d = Sub(b, x); e = Sub(x, b); f = AddN(c, d, e); f"
    after = "m(x): a = Exp(x); c = Sub(a, x); e = Sub(x, a); f = AddN(c, c, e); f"
    assert_rewrites(simplify.eliminate_common_subexpressions, before, after)


def test_reads_on_both_sides_of_a_write_stay_apart():
    def function(w):
        before = w * 2
        w += 1
        return before, w * 2

    w = np.zeros(3, "float32")
    before, after = gkviz.compile(gkviz.trace(function, w)).run({"w": w}, "cpu")
    assert (before[0], after[0], w[0]) == (0, 2, 1)


def test_a_load_is_a_snapshot(device):
    text = "m(w, x): a = Load(w, U); u = UpdateState(U, a); b = Assign(w, x, u); c = Depend(x, b); d = Sub(a, c); d"
    inputs = {"w": np.full(4, 5, "float32"), "x": np.ones(4, "float32")}
    (result,) = gkviz.compile(dump(text)).run(inputs, device)
    assert (result[0], inputs["w"][0]) == (4, 1)


def test_a_cluster_is_maximal_and_convex():
    before = "m(x): a = Exp(x); b = Neg(a); c = Unknown(b); s = Abs(x); d = Add(a, c); e = Mul(d, s); e"
    after = """m(x): t = @k(x) -> 2; a = TupleGetItem(t, 0); b = TupleGetItem(t, 1); c = Unknown(b); e = @l(x, a, c); e
        k(p) graph_kernel: f = Exp(p); g = Neg(f); h = MakeTuple(f, g) -> 2; h
        l(q, r, v) graph_kernel: s = Abs(q); d = Add(r, v); z = Mul(d, s); z"""
    assert_rewrites(cluster, before, after)


def test_a_whole_tuple_is_taken_item_by_item():
    kernel = KERNEL + "r = MakeTuple(e, n) -> 2; r"
    after = "m(x): t = @k(x) -> 2; a = TupleGetItem(t, 0); b = TupleGetItem(t, 1); c = MakeTuple(a, b) -> 2; c\n"
    assert_rewrites(redundant_outputs.eliminate, "m(x): t = @k(x) -> 2; t\n" + kernel, after + kernel)


def test_repeated_getitems_and_outputs_are_unified_in_separate_steps():
    items = "; ".join(f"{name} = TupleGetItem(t, {index})" for name, index in zip("abcd", (0, 0, 1, 2), strict=True))
    before = f"m(x): t = @k(x) -> 3; {items}; s = AddN(a, b, c, d); s\n{KERNEL}r = MakeTuple(e, e, n) -> 3; r"
    after = "m(x): t = @k(x) -> 2; a = TupleGetItem(t, 0); d = TupleGetItem(t, 1); s = AddN(a, a, a, d); s\n"
    decisions = assert_rewrites(redundant_outputs.eliminate, before, f"{after}{KERNEL}r = MakeTuple(e, n) -> 2; r")
    steps = ["unify getitems", "unify outputs", "unify getitems", "drop hanging outputs"]
    assert [decision.outcome for decision in decisions] == steps


def test_a_kernel_left_with_one_output_loses_its_tuple():
    before = f"m(x): t = @k(x) -> 2; a = TupleGetItem(t, 1); a\n{KERNEL}r = MakeTuple(e, n) -> 2; r"
    assert_rewrites(redundant_outputs.eliminate, before, "m(x): t = @k(x); t\nk(p) graph_kernel: n = Neg(p); n")


def test_an_output_with_a_side_effect_stays():
    text = f"m(x): t = @k(x) -> 2; a = TupleGetItem(t, 1); a\n{KERNEL}w = Assign(p, e); r = MakeTuple(w, e) -> 2; r"
    assert not assert_rewrites(redundant_outputs.eliminate, text, text)


@pytest.fixture
def diamond():
    return gkviz.compile(dump("m(x): a = Exp(x); b = Neg(a); c = Add(a, b); c"), verify=True)


@pytest.mark.parametrize(
    ("areas", "message"),
    [
        (
            [["Exp_1", "Add_1"], ["Neg_1"]],
            "cycle: Add_1 needs Neg_1; Neg_1 needs Exp_1; Add_1 shares an area with Exp_1",
        ),
        ([["Exp_1", "Add_1"]], "no area for Neg_1"),
        ([["Exp_1", "Neg_1", "Add_1", "Tanh_1"]], "names Tanh_1"),
        ([["Exp_1", "Neg_1"], ["Neg_1", "Add_1"]], "places Neg_1 more than once"),
    ],
)
def test_an_invalid_plan_is_refused_with_its_cause(diamond, areas, message):
    with pytest.raises(gkviz.PlanError, match=message):
        diamond.with_plan(Plan(map(Area, areas)))


def test_an_area_stays_within_one_body():
    compilation = gkviz.compile(gkviz.sample("control_flow"))
    with pytest.raises(gkviz.PlanError, match="cannot cross a function's boundary"):
        compilation.with_plan(Plan([Area(compilation.plan.home)]))


def test_a_recomputed_op_is_copied_and_its_unused_original_goes(diamond, device):
    plan = Plan([Area(["Exp_1"]), Area(["Neg_1"], recomputed=["Exp_1"]), Area(["Add_1"], recomputed=["Exp_1"])])
    edited = diamond.with_plan(plan)
    assert list(edited.kernels.ops) == [("Exp_1.1", "Neg_1"), ("Exp_1.2", "Add_1")]
    assert_runs_right(edited, device)


def test_a_basic_area_goes_back_to_the_main_graph(diamond):
    module = diamond.with_plan(Plan([Area(["Exp_1", "Neg_1"], "basic"), Area(["Add_1"])])).module
    assert [module.steps[name].graph == module.entry for name in ("Exp_1", "Neg_1", "Add_1")] == [True, True, False]


def test_an_edit_reruns_only_the_splitter_and_what_follows(diamond):
    edited = diamond.with_planner("unfused")
    assert [a is b for a, b in zip(diamond.history, edited.history, strict=True)] == [True] * 9 + [False] * 2
    assert edited.plan.home.keys() == diamond.plan.home.keys()


def test_a_chain_of_50_000_ops_needs_no_recursion():
    def chain(x):
        for _ in range(50_000):
            x = -x
        return x

    compilation = gkviz.compile(gkviz.trace(chain, f32(3)), "mindspore")
    assert len(compilation.plan.areas) == 250
    assert_runs_right(compilation, "cpu")


def test_a_plan_serves_as_a_planner_only_for_its_own_program():
    mine = gkviz.compile(gkviz.sample("softmax"), "mindspore").merge("ReduceSum_1", "RealDiv_1")
    assert gkviz.compile(mine.program, mine.plan).plan == mine.plan
    with pytest.raises(gkviz.PlanError, match="made for another program"):
        gkviz.compile(gkviz.sample("gelu"), mine.plan)
