"""Comparing, tuning, sweeping and plotting. No test here depends on how fast anything is."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import gkviz
from gkviz.runtime import cpu, timing
from tests.graphs import dump
from tests.support import assert_runs_right, f32, softmax


@pytest.fixture
def rules():
    return gkviz.compile(gkviz.trace(softmax, f32(48, 1024)), "mindspore")


@pytest.fixture
def built(monkeypatch):
    """The name of each launch that is compiled."""
    names, build = [], cpu.Cpu.build
    gkviz.compile(gkviz.trace(lambda x: -x, f32(1))).time("cpu")  # the device measures itself once
    monkeypatch.setattr("gkviz.runtime.lowered._SHARED", {})
    monkeypatch.setattr(cpu.Cpu, "build", lambda self, routine: names.append(routine.name) or build(self, routine))
    return names


def test_the_loop_of_the_manual(rules):
    a, b = (area.ops[0] for area in rules.plan.areas[:2])
    assert rules.why_not(a, b).legal
    table = gkviz.compare({"rules": rules, "mine": rules.merge(a, b)}).set_index("plan")
    assert table.launches.tolist() == [3, 2]
    assert table.predicted_us["mine"] < table.predicted_us["rules"]
    assert table.correct.all()
    assert table.error.between(1e-9, 1e-6).all()
    assert table.verdict["mine"] in ("faster", "slower", "within noise")
    assert (table[["time_us", "copy_gb_per_s"]] > 0).all(axis=None)


@pytest.mark.parametrize(
    ("median", "spread", "said"),
    [(90, 30, "within noise"), (90, 2, "faster"), (102, 0, "within noise"), (150, 30, "slower")],
)
def test_a_difference_is_judged_against_the_spread(median, spread, said):
    assert timing.Timing(median, spread, 9).against(timing.Timing(100, 1, 9)) == said


def test_only_changed_kernels_are_compiled_again(built, rules):
    rules.run(inputs := rules.program.random_inputs(), "cpu")
    built.clear()
    rules.merge("ReduceMax_1", "Sub_1").run(inputs, "cpu")
    assert built == ["kernel_ReduceMax_Sub_Exp_ReduceSum_split"]


def layers(x, w):
    for scale in (2, 2, 2, 3):
        x = np.tanh(x @ w * scale)
    return x


def test_identical_kernels_are_compiled_once_and_grouped(built):
    compilation = gkviz.compile(gkviz.trace(layers, f32(8, 8), f32(8, 8)))
    assert_runs_right(compilation, "cpu")
    assert len(built) == 2
    table = compilation.time("cpu", grouped=True)
    assert sorted(table["count"]) == [1, 3, 4]
    assert table.total_us.tolist() == sorted(table["count"] * table.time_us, reverse=True)


def test_shared_code_still_names_the_op_at_fault():
    index = gkviz.TensorType((1,), "int64")
    compilation = gkviz.compile(gkviz.trace(lambda x, i, j: (x[i], x[j]), f32(5), index, index), "unfused")
    with pytest.raises(gkviz.InputError, match="Gather_2"):
        compilation.run({"x": np.zeros(5, "float32"), "i": np.array([0]), "j": np.array([9])})


def test_extracting_a_kernel_or_a_selection(rules):
    kernel = rules.extract("Sub_Exp_ReduceSum_split")
    assert list(kernel.inputs) == ["x", "ReduceMax_1"]
    inputs = kernel.random_inputs()
    e, total = gkviz.compile(kernel, verify=True).run(inputs)
    np.testing.assert_allclose(e, np.exp(inputs["x"] - inputs["ReduceMax_1"]), rtol=1e-6)
    np.testing.assert_allclose(total, e.sum(1, keepdims=True), rtol=1e-6)
    assert list(rules.extract(["RealDiv_1", "Sub_1"]).inputs) == ["x", "ReduceMax_1", "Exp_1", "ReduceSum_1"]


def test_a_kernel_can_be_extracted_from_a_graph_that_cannot_run():
    compilation = gkviz.compile(dump("m(x): a = Exp(x); b = AllReduce(a); c = Neg(b); c"))
    assert gkviz.check(gkviz.compile(compilation.extract("Neg_1")))


def test_an_extracted_update_still_writes():
    whole = gkviz.compile(gkviz.sample("adam").with_shapes((8, 8)))
    part = whole.extract(whole.kernels.name[0])
    mine, theirs = whole.program.random_inputs(), whole.program.random_inputs()
    gkviz.compile(part, verify=True).run({name: mine[name] for name in part.inputs})
    whole.run(theirs)
    assert part.written == whole.program.written != set()
    assert all((mine[name] == theirs[name]).all() for name in mine)


def test_tune_keeps_what_is_measured_to_be_faster(rules, monkeypatch):
    """The clock here likes two launches, and an unroll of 2, which no prediction would."""

    def subject(compilation, *_):
        return abs(compilation.cost.launches - 2) + 2 - any(area.unroll == 2 for area in compilation.plan.areas) / 2

    monkeypatch.setattr("gkviz.analysis.tuning.subject", subject)
    monkeypatch.setattr(timing, "measure", lambda _, subjects, cache: [timing.Timing(one, 0, 5) for one in subjects])
    best, trials = gkviz.tune(rules, budget=600, device="cpu")
    assert best.cost.launches == 2
    assert 2 in [area.unroll for area in best.plan.areas]
    assert trials[trials.kept].time_us.tolist() == [3e6, 2e6, 1.5e6]
    assert len(gkviz.tune(rules, budget=1e-9, device="cpu").trials) == 1


def test_tune_on_the_real_clock(rules):
    tuned = gkviz.tune(rules, budget=0.5, cache="warm")
    assert tuned.trials.change[0] == "the mindspore plan"
    assert gkviz.check(rules.with_plan(tuned.plan))


SHAPES = [(8, 16), (8,), (40, 1024)]


def assert_swept(table):
    assert table.planner.tolist() == ["mindspore", "traffic"] * 3
    assert table.launches.fillna(0).tolist() == [3, 1, 0, 0, 3, 1]
    assert table.time_us.notna().tolist() == (table.problem == "").tolist() == [True, True, False, False, True, True]
    assert "needs 2 sizes" in table.problem[2]


def test_a_sweep_keeps_the_rest_when_one_point_fails(rules, capsys):
    table = gkviz.sweep(rules.program, SHAPES, ["mindspore", "traffic"], cache="warm")
    assert_swept(table)
    assert "/3" in capsys.readouterr().err
    lines = gkviz.plot_sweep(table).axes[0].containers
    assert [line[0].get_xdata().tolist() for line in lines] == [[128, 40960]] * 2
    assert gkviz.plot_times(table).axes[0].get_yticklabels()[0].get_text() == f"mindspore {SHAPES[0]}"
    with pytest.raises(gkviz.InputError, match="column of numbers"):
        gkviz.plot_sweep(table, x="planner")
    fastest = table.dropna(subset="time_us").groupby("point").time_us.idxmin()
    assert list(table.index[table.best]) == list(fastest)


def test_a_sweep_takes_edited_plans_and_tells_shapes_of_one_size_apart(rules):
    mine = rules.merge("ReduceSum_1", "RealDiv_1")
    contenders = {"rules": rules, "mine": mine, "plan": mine.plan}
    table = gkviz.sweep(rules.program, [(8, 64), (16, 32)], contenders, cache="warm")
    assert table.launches.tolist() == [3, 2, 2] * 2
    assert table.correct.all()
    assert [label.get_text() for label in gkviz.plot_sweep(table).axes[0].get_xticklabels()] == ["(8, 64)", "(16, 32)"]
    twice = gkviz.trace(lambda x: np.exp(x) + np.exp(x), f32(4))
    contenders = {"skipped": gkviz.compile(twice, "unfused", skip=["cse"]), "foreign": mine, "usual": "unfused"}
    table = gkviz.sweep(twice, [(8,)], contenders, cache="warm")
    assert table.launches.fillna(0).tolist() == [3, 0, 2]
    assert "which the program does not have" in table.problem[1]
    assert gkviz.sweep(rules.program, [(8, 8)], mine, cache="warm").planner.tolist() == ["edited"]
    with pytest.raises(gkviz.InputError, match="no planner 'fast'"):
        gkviz.sweep(rules.program, SHAPES, {"mine": "fast"})


def test_a_sweep_drops_no_planner_for_sharing_a_name(rules):
    with pytest.raises(gkviz.InputError, match="two of the planners are named mindspore"):
        gkviz.sweep(rules.program, SHAPES, [rules.planner, "mindspore"])


def test_a_sweep_over_processes():
    program = gkviz.trace(lambda x: softmax(x), f32(4, 4))  # a lambda does not pickle
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_swept(gkviz.sweep(program, SHAPES, ["mindspore", "traffic"], cache="warm", executor=pool))


def test_a_sweep_on_a_dask_cluster(rules):
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        table = gkviz.sweep(rules.program, SHAPES, ["mindspore", "traffic"], threads=1, executor=client.get_executor())
        pids = set(client.run(os.getpid).values())
    assert_swept(table)
    assert {int(worker.rpartition(":")[2]) for worker in table.worker.dropna()} <= pids


def test_plots_show_the_tables_figures(rules):
    tables = {
        "rules $": rules.time("cpu", cache="warm"),
        "$ ours": rules.with_planner("traffic").time("cpu", cache="warm"),
    }
    bars = gkviz.plot_times(tables)
    widths = [bar.get_width() * 1e6 for bar in bars.axes[0].patches]
    assert widths == pytest.approx([*tables["rules $"].time_us, *tables["$ ours"].time_us])
    assert "on cpu (" in bars.axes[0].get_title("left")
    roofline = gkviz.plot_roofline(tables)
    (point,) = roofline.axes[0].collections[1].get_offsets()
    assert point[0] == tables["$ ours"].work[0] / (2 * 48 * 1024 * 4)
    assert all(figure._repr_png_().startswith(b"\x89PNG") for figure in (bars, roofline))
    with pytest.raises(gkviz.InputError, match="takes a table with the columns"):
        gkviz.plot_roofline(rules.kernels)


def test_the_size_of_a_point_leaves_out_the_weights():
    def make(rows):
        traced = gkviz.trace(lambda x, w: x @ w, f32(rows, 32), f32(32, 32))
        return gkviz.Program(traced.module, "model", {"w": np.ones((32, 32), "f")})

    assert gkviz.sweep(make, [1, 2], "traffic", cache="warm", progress=False).elements.tolist() == [32, 64]
