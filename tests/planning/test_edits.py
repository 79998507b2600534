"""Editing a plan, asking why not, and turning a decision the other way."""

import itertools
import json
import random
import subprocess
import sys

import numpy as np
import pytest

import gkviz
from tests.random_programs import random_function
from tests.support import ROOT, assert_runs_right, copies, corpus, corpus_files, f32, softmax


@pytest.fixture(scope="module")
def rules():
    return gkviz.compile(gkviz.trace(softmax, f32(64, 1024)), "mindspore", verify=True)


@pytest.fixture(scope="module")
def product():
    return gkviz.compile(gkviz.trace(lambda x: (y := np.exp(x)) + y @ x, f32(16, 16)), "mindspore")


def areas(compilation):
    return sorted(" ".join(op.partition("_")[0] for op in area.ops) for area in compilation.plan.areas)


@pytest.mark.parametrize(
    ("edit", "expected", "said"),
    [
        (
            ("merge", "ReduceMax_1", "Exp_1"),
            ["RealDiv", "ReduceMax Sub Exp ReduceSum"],
            "1 launch fewer, and 263 kB less",
        ),
        (("move", "ReduceSum_1", "RealDiv_1"), ["ReduceMax", "ReduceSum RealDiv", "Sub Exp"], "still has other work"),
        (("move", "Sub_1"), ["Exp ReduceSum", "RealDiv", "ReduceMax", "Sub"], "1 launch more"),
        (("cut", "Exp_1"), ["RealDiv", "ReduceMax", "ReduceSum", "Sub Exp"], "Cut the area after Exp_1"),
        (("cut", "ReduceSum_1"), ["RealDiv", "ReduceMax", "ReduceSum", "Sub Exp"], "Cut the area before ReduceSum_1"),
        (("recompute", "Exp_1", "RealDiv_1"), None, "It saves no launch"),
        (("set_mode", "Exp_1", "basic"), None, "2 launches more"),
        (("set_stitch", "ReduceSum_1", "atomic"), None, "an atomic stitch"),
        (("merge", "Sub_1", "Exp_1"), None, "Nothing changed: one area already holds"),
        (("recompute", "RealDiv_1", "ReduceMax_1"), None, "Nothing changed: no op in the area"),
    ],
)
def test_each_edit(rules, edit, expected, said):
    before = areas(rules)
    edited = getattr(rules, edit[0])(*edit[1:])
    assert (areas(edited), areas(rules)) == (expected or before, before)
    assert said in edited.edits[-1].sentence
    assert edited.kernels.launches.sum() == edited.cost.launches
    assert edited.history[:8] == rules.history[:8]
    assert_runs_right(edited, "cpu")


def test_recomputing_a_chain_saves_the_store(rules):
    edited = rules.recompute("Exp_1", "RealDiv_1").recompute("Sub_1", "RealDiv_1")
    assert rules.cost.nbytes - edited.cost.nbytes == 64 * 1024 * 4 - 64 * 4
    assert not edited.merge("Exp_1", "RealDiv_1").plan.area_of("Exp_1").recomputed


def test_an_op_whose_readers_all_have_copies_costs_nothing():
    apart = gkviz.compile(gkviz.trace(lambda x: np.tanh(np.exp(x) * 2), f32(256, 256)), "unfused")
    one = apart.recompute("Mul_1", "Tanh_1").recompute("Exp_1", "Tanh_1")
    assert (one.cost.launches, len(one.kernels)) == (1, 1)
    assert "1 launch fewer" in one.edits[-1].sentence


def test_nothing_joins_an_unknown_op():
    compilation = gkviz.compile(gkviz.load(corpus("ir/2.0.0/closure/01_symbol_resolve_0001.ir")))
    ops = ("S-Prim-add_1.1", "S-Prim-MakeTuple_1")
    with pytest.raises(gkviz.PlanError, match="is an unknown op"):
        compilation.merge(*ops)
    assert not compilation.why_not(*ops).legal
    others = [area for area in compilation.plan.areas if area.ops[0] not in ops]
    with pytest.raises(gkviz.PlanError, match=r"takes a function that uses S-Prim-add_1\.1"):
        compilation.with_plan(gkviz.Plan([*others, gkviz.Area(ops)]))


def test_a_refusal_that_a_veto_caused_can_be_forced():
    vetoed = gkviz.compile(gkviz.load(corpus("split/generated/stitch_threshold_8191x256.json"))).veto(2)
    row = next(row for row, said in vetoed.decisions.sentence.items() if "a veto keeps them apart" in said)
    assert vetoed.force(row).cost.launches < vetoed.cost.launches


def test_a_veto_names_the_later_edit_that_it_would_break(rules):
    merged = rules.merge("ReduceMax_1", "Sub_1").merge("ReduceMax_1", "RealDiv_1")
    with pytest.raises(gkviz.PlanError, match=r"later edit merge\(ReduceMax_1, RealDiv_1\) would no longer apply"):
        merged.veto(merged.decisions.query("outcome == 'merge'").index[0])


def test_a_cycle_is_named_and_the_larger_merge_is_offered(rules):
    with pytest.raises(gkviz.PlanError, match=r"Sub_1 needs ReduceMax_1.*would be legal") as refusal:
        rules.merge("ReduceMax_1", "RealDiv_1")
    assert {"ReduceMax_1", "Sub_1", "RealDiv_1"} <= set(refusal.value.cycle)
    assert rules.merge(*refusal.value.larger).cost.launches == 1


def test_a_merge_that_saves_no_launch_says_why(product):
    assert "saves no launch, because MatMul_1 is a library call" in repr(product.merge("Exp_1", "MatMul_1"))


def test_unknown_ops_and_function_boundaries_are_refused(rules):
    with pytest.raises(gkviz.PlanError, match="no op named 'Exp1'; it has Exp_1"):
        rules.cut("Exp1")
    flow = gkviz.compile(gkviz.sample("control_flow"))
    a, b, *_ = {op.graph: name for name, op in flow.split.graph.ops.items()}.values()
    for edit in (flow.merge, flow.move, flow.recompute):
        with pytest.raises(gkviz.PlanError, match="function's boundary"):
            edit(a, b)
    assert "an area stays within one function" in flow.why_not(a, b).reason


def random_edit(compilation, rng):
    graph = compilation.split.graph
    op = rng.choice(list(graph.ops))
    near = [x.name for x in graph.module.readers[graph.ops[op].id] if x.name in graph.ops]
    other = rng.choice(near if near and rng.random() < 0.7 else list(graph.ops))
    name, *arguments = rng.choice(
        [
            *(("merge", other), ("move", other), ("move",), ("cut",), ("recompute", other), ("recompute", other)),
            *(("set_stitch", rng.choice(["common", "atomic", None])), ("set_mode", rng.choice(["basic", "composite"]))),
        ]
    )
    try:
        return getattr(compilation, name)(op, *arguments)
    except gkviz.PlanError as refusal:
        return compilation.merge(*refusal.larger) if getattr(refusal, "larger", ()) else compilation


def launches_in_one_run(compilation):
    """Those of the built kernels, each as often as a loop repeats it."""
    counts = compilation.pricer.run_counts.of_op
    if counts is None:
        return compilation.kernels.launches.sum()
    runs = {compilation.split.graph.ops[name].graph: counts[name] for name in compilation.plan.home}
    return sum(info.launches * runs[info.node.graph] for info in compilation.launched)


@pytest.mark.parametrize("seed", range(60))
def test_any_sequence_of_accepted_edits_keeps_the_results(seed):
    (function, inputs), rng = random_function(seed + 5000), random.Random(seed)
    compilation = gkviz.compile(
        gkviz.trace(function, **inputs), rng.choice(["unfused", "mindspore", "traffic"]), verify=True
    )
    for turn in range(16):
        before, compilation = compilation, random_edit(compilation, rng)
        old, new = compilation.pricer.change(before.plan, compilation.plan)
        assert compilation.cost.nbytes - before.cost.nbytes == new.nbytes - old.nbytes
        if turn % 4 == 3:
            assert compilation.cost.launches == launches_in_one_run(compilation)
            mine, theirs = copies(inputs), copies(inputs)
            actual = (*compilation.run(mine, "cpu"), *mine.values())
            for one, other in zip(actual, (*function(**theirs), *theirs.values()), strict=True):
                np.testing.assert_allclose(one, other, rtol=1e-9, atol=1e-9)


# Why not?


def test_why_not_quotes_the_rule_with_its_values_and_the_saving(rules):
    answer = rules.why_not("RealDiv_1", "ReduceSum_1")
    assert "the row has 1024 elements; from 1024 up" in answer.reason
    assert any(not check.passed and "rule 11" in check.group for check in answer.checks)
    assert answer.legal
    assert (
        answer.before.nbytes - answer.after.nbytes == rules.cost.nbytes - rules.merge("Exp_1", "RealDiv_1").cost.nbytes
    )


@pytest.mark.parametrize("planner", ["mindspore", "traffic"])
def test_why_not_names_a_library_call(product, planner):
    compilation = product.with_planner(planner)
    assert "MatMul_1 is a library call" in compilation.why_not("Exp_1", "MatMul_1").reason
    answer = compilation.why_not("Exp_1", "Add_1")
    assert "MatMul_1" in answer.reason
    assert (answer.legal, set(answer.larger)) == (False, {"Exp_1", "MatMul_1", "Add_1"})


def test_why_not_in_the_other_cases(rules):
    assert "in one area already" in rules.why_not("Sub_1", "Exp_1").reason
    assert "an edit parted them" in rules.cut("Sub_1").why_not("Sub_1", "Exp_1").reason
    assert "never merges" in rules.with_planner("unfused").why_not("Sub_1", "Exp_1").reason
    assert "ReduceMax_1 → Sub_1 → Exp_1 → RealDiv_1" in rules.why_not("RealDiv_1", "ReduceMax_1").reason
    apart = gkviz.compile(gkviz.trace(lambda x, y: (-x, abs(y)), f32(4), f32(4)), "mindspore")
    assert "different clusters" in apart.why_not("Neg_1", "Abs_1").reason


@pytest.mark.parametrize("planner", ["unfused", "mindspore", "traffic"])
@pytest.mark.parametrize("seed", range(8))
def test_why_not_agrees_with_the_merge_itself(seed, planner):
    function, inputs = random_function(seed + 6000)
    compilation = gkviz.compile(gkviz.trace(function, **inputs), planner)
    pairs = list(itertools.combinations(compilation.plan.home, 2))
    for a, b in random.Random(seed).sample(pairs, min(len(pairs), 25)):
        answer = compilation.why_not(a, b)
        assert answer.reason.endswith(".")
        if not answer.legal:
            with pytest.raises(gkviz.PlanError):
                compilation.merge(a, b)
        if answer.legal or answer.larger:
            merged = compilation.merge(*(answer.larger or (a, b)))
            saved = np.subtract(compilation.cost[:3], merged.cost[:3])
            assert saved.tolist() == np.subtract(answer.before[:3], answer.after[:3]).tolist()


# What if?


def rows(compilation, outcome):
    table = compilation.decisions
    return table.index[(table.outcome == outcome) & table["pass"].str.endswith("_split")]


def test_forcing_a_refusal_and_taking_that_back(rules):
    forced = rules.force(rows(rules, "refused")[-1])
    assert (forced.planner.name, forced.cost.launches) == ("mindspore", 2)
    assert forced.veto(rows(forced, "forced")[0]).plan == rules.plan
    with pytest.raises(gkviz.PlanError, match="cannot force this decision; it can be vetoed"):
        rules.force(rows(rules, "merged")[0])


def test_a_veto_replays_the_edits_and_an_edit_can_be_vetoed(rules):
    edited = rules.merge("ReduceMax_1", "Sub_1").merge("ReduceSum_1", "RealDiv_1")
    assert areas(edited.veto(rows(edited, "merge")[0])) == ["ReduceMax", "Sub Exp ReduceSum RealDiv"]
    assert areas(edited.veto(rows(edited, "merged")[0])) == ["Exp ReduceSum RealDiv", "ReduceMax Sub"]


@pytest.mark.parametrize("planner", ["mindspore", "traffic"])
@pytest.mark.parametrize(
    "name", corpus_files("split/generated/r*_00[12]0_s[01].json") + corpus_files("split/generated/re[cs]*_t*s.json")
)
def test_every_decision_can_go_the_other_way(name, planner):
    compilation = gkviz.compile(gkviz.load(corpus(name)), planner, verify=True)
    first = len(compilation.decisions) - len(compilation.history[-1].decisions) - len(compilation.history[-2].decisions)
    first += compilation.history[-2].decisions.index(compilation.split.decisions[0])
    for position, decision in enumerate(compilation.split.decisions):
        subjects = decision.subjects
        if decision.outcome == "refused" and compilation.why_not(*subjects).legal:
            home = compilation.force(first + position).plan.home
            assert home[subjects[0]] == home[subjects[1]] or compilation.split.graph.ops[subjects[1]].op == "Reshape"
        elif decision.outcome in ("merged", "recomputed", "detached") and decision.kind != "hidden_op_placed":
            vetoed = compilation.veto(first + position)
            assert decision not in vetoed.split.decisions
            assert decision.outcome != "merged" or len({vetoed.plan.home[op] for op in subjects}) > 1
            assert vetoed.force(rows(vetoed, "vetoed")[0]).plan == compilation.plan


# Files


def test_a_saved_plan_loads_in_a_new_process(tmp_path):
    edited = gkviz.compile(gkviz.sample("softmax"), "mindspore").recompute("Exp_1", "RealDiv_1")
    edited = edited.set_stitch("ReduceSum_1", "atomic").set_launch("Exp_1", 128, 2)
    edited.plan.save(path := tmp_path / "my plän.json")
    script = (
        "import gkviz, sys; print(gkviz.compile(gkviz.sample('softmax')).with_plan(gkviz.load_plan(sys.argv[1])).plan)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True).strip() == repr(edited.plan)


@pytest.mark.parametrize(
    ("function", "shape", "mismatch"),
    [
        (softmax, (64, 512), r"its Sub_1 is .*\[64, 1024\], and this program's is .*\[64, 512\]"),
        (lambda x: softmax(x, 0), (64, 1024), r"its ReduceMax_1 is ReduceMax\(x, axis=\(1,\)"),
        (lambda x: -softmax(x), (64, 1024), "it lacks this program's Neg_1"),
        (lambda x: np.exp(x), (64, 1024), "it has ReduceMax_1, which this program lacks"),
    ],
)
def test_a_plan_for_another_program_names_the_mismatch(rules, function, shape, mismatch, tmp_path):
    rules.plan.save(tmp_path / "plan.json")
    with pytest.raises(gkviz.PlanError, match=mismatch):
        gkviz.compile(gkviz.trace(function, f32(*shape))).with_plan(gkviz.load_plan(tmp_path / "plan.json"))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:200], "line .*not valid JSON"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "version 3"),
        (lambda text: text.replace('"mode": "composite"', '"mode": 7'), "damaged"),
        (lambda text: text.replace('["ReduceMax_1"]', "[[]]"), "damaged"),
        (lambda text: "[]", "not a plan"),
    ],
)
def test_a_damaged_plan_file(rules, damage, cause, tmp_path):
    rules.plan.save(path := tmp_path / "plan.json")
    path.write_text(damage(path.read_text()))
    with pytest.raises(gkviz.InputError, match=cause):
        gkviz.load_plan(path)


def test_a_plan_file_as_an_editor_leaves_it(rules, tmp_path):
    rules.plan.save(path := tmp_path / "plan.json")
    path.write_text(json.dumps(json.loads(path.read_text()), indent=4, sort_keys=True), "utf-8-sig", newline="\r\n")
    assert rules.with_plan(gkviz.load_plan(path)).plan == rules.plan


def test_a_save_that_fails_leaves_the_old_file(rules, tmp_path, monkeypatch):
    (path := tmp_path / "plan.json").write_text("old")
    monkeypatch.setattr("gkviz.planning.plan.plan_text", lambda plan: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        rules.plan.save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("plan.json", "old")]


def test_files_of_every_format_version_still_open():
    stored = ROOT / "tests" / "stored"
    compilation = gkviz.compile(gkviz.sample("layernorm")).with_plan(gkviz.load_plan(stored / "layernorm.plan-1.json"))
    assert compilation.cost.launches == 4
    old, new = gkviz.load(stored / "control_flow.format-1.ir"), gkviz.sample("control_flow")
    inputs = new.random_inputs()
    assert gkviz.match(new, inputs, gkviz.evaluate(old, inputs))


def test_why_not_says_when_the_planners_reason_is_about_areas_that_edits_changed():
    rules = gkviz.compile(gkviz.sample("layernorm"), "mindspore")
    mine = rules.merge("ReduceSum_1", "Sqrt_1").cut("Mul_2")
    assert mine.why_not("Sub_1", "RealDiv_1").reason.startswith("Edits have changed their areas. In the mindspore plan")
    assert mine.why_not("Add_1", "Mul_1.1").reason == rules.why_not("Add_1", "Mul_1.1").reason
