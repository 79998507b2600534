"""Adapters, the support report, and the ways to run."""

import asyncio

import numpy as np
import pytest

import gkviz
from gkviz.program.adapters import Adapters
from gkviz.runtime import devices
from tests.graphs import dump
from tests.stand_in import Copy, GraphLaunch, Launch
from tests.support import corpus, f32


def classes(program):
    adapters = Adapters(program.module)
    return {adapters.name(node) for node in program.module.nodes.values()}


@pytest.mark.parametrize("stage", ["auto_monad", "validate"])
@pytest.mark.parametrize("version", ["2.0.0", "2.10.0"])
@pytest.mark.parametrize(("case", "expected"), [("if_else", {"If"}), ("while_loop", {"While"}), ("softmax", set())])
def test_control_flow_is_classed(version, stage, case, expected):
    program = gkviz.load(next(corpus(f"ir/{version}/{case}").glob(f"*{stage}*")))
    assert classes(gkviz.Program(gkviz.compile(program).module, "")) & {"If", "While", "Case"} == expected


def test_the_other_classes():
    assert {"Param", "Const", "Custom", "InitDataSetQueue", "UpdateState"} <= classes(gkviz.sample("adapters"))
    assert "PartitionedCall" in classes(gkviz.sample("layernorm"))
    assert "Case" in classes(gkviz.Program(gkviz.compile(gkviz.sample("case")).module, ""))


def test_the_support_report_gives_reasons_and_spares_host_ops():
    table = gkviz.compile(gkviz.sample("adapters")).support.query("device == 'cpu'").set_index("node")
    columns = ["has_adapter", "host_only", "sinkable", "warning"]
    assert table.loc["Exp_1", columns].tolist() == [True, False, True, False]
    assert table.loc["Custom_1", columns].tolist() == [False, False, False, True]
    assert table.loc["ScalarAdd_1", columns].tolist() == [False, True, False, False]
    assert table.loc["Softmax_1", columns].tolist() == [True, False, False, True]
    assert table.reason["Softmax_1"] == "its attribute input ScalarAdd_1 is not a constant"


def test_a_fixed_reshape_takes_no_dynamic_shapes():
    table = gkviz.compile(gkviz.trace(lambda x: -x.reshape(2, 2), f32(4))).support.query("device == 'cuda'")
    assert table.set_index("node").dynamic_shapes[["Reshape_1", "Neg_1"]].tolist() == [False, True]


def step(w, x):
    w += x * 2
    return w.sum() + x


@pytest.fixture
def training():
    return gkviz.compile(gkviz.trace(step, f32(4), f32(4)), "mindspore")


ONES = np.ones(4, "float32")


def test_weights_stay_on_the_device_and_can_be_saved(training, device, tmp_path):
    w = np.zeros(4, "float32")
    session = training.session({"w": w}, device)
    outputs = [session.run({"x": ONES * k})[0] for k in (1, 2, 3)]
    assert [output[0] for output in outputs] == [9, 26, 51]
    assert (session.weights()["w"][0], w[0]) == (12, 0)
    session.save(tmp_path / "weights.npz")
    assert training.session(tmp_path / "weights.npz", device).run({"x": ONES})[0][0] == 57


def test_bfloat16_weights_survive_a_file(tmp_path):
    w = np.array([1.5, -3]).astype("bfloat16")
    compilation = gkviz.compile(gkviz.trace(lambda w: -w, w))
    compilation.session({"w": w}, "cpu").save(tmp_path / "w.npz")
    np.testing.assert_array_equal(compilation.session(tmp_path / "w.npz", "cpu").weights()["w"], w, strict=True)


@pytest.mark.parametrize(
    ("weights", "message"),
    [({"v": ONES}, "'v' is not an input"), ({"w": ONES[:2]}, "should be a"), ("none.npz", "not a readable")],
)
def test_wrong_weights(training, weights, message):
    with pytest.raises(gkviz.InputError, match=message):
        training.session(weights, "cpu")


def test_asynchronous_runs_keep_their_order(training, device):
    session = training.session({"w": ONES * 0}, device)
    started = [session.run_async({"x": ONES * k}) for k in (1, 2)]
    assert session.run({"x": ONES * 3})[0][0] == 51
    assert [pending.result()[0][0] for pending in started] == [9, 26]


def test_an_asynchronous_run_raises_when_awaited(training):
    failing, working = training.run_async({"x": ONES}, "cpu"), training.run_async({"w": ONES * 0, "x": ONES}, "cpu")

    async def main():
        with pytest.raises(gkviz.InputError, match="is missing"):
            await failing
        return await working

    assert asyncio.run(main())[0][0] == 9


def test_a_stream_is_for_cuda_only(training):
    with pytest.raises(gkviz.InputError, match="for the device cuda"):
        training.run({"w": ONES * 0, "x": ONES}, "cpu", stream=object())


def test_each_gpu_is_a_device_of_its_own(cupy, stand_in):
    first = devices.get_device("cuda")
    with cupy.cuda.Device(1):
        assert devices.get_device("cuda") is devices.get_device("auto") is not first


def test_a_run_uses_the_callers_stream_and_allocator(training, cupy):
    stream, sizes, default = cupy.cuda.Stream(non_blocking=True), [], cupy.cuda.get_allocator()

    def allocate(size):
        sizes.append((size, cupy.cuda.get_current_stream()))
        return default(size)

    inputs = {"w": cupy.asarray(ONES * 0), "x": cupy.asarray(ONES)}
    (result,) = training.run_async(inputs, "cuda", stream=stream, allocator=allocate).result()
    assert (type(result), result.get()[0], inputs["w"].get()[0]) == (cupy.ndarray, 9, 2)
    assert (16, stream) in sizes
    assert {used for _, used in sizes} == {stream}


def test_a_session_replays_one_cuda_graph(training, cupy):
    session = training.session({"w": ONES * 0}, "cuda")
    assert [session.run({"x": ONES * k})[0][0] for k in (1, 2, 3)] == [9, 26, 51]
    assert not session.not_replayed


def test_a_replay_launches_one_graph_and_uploads_no_weight(training, stand_in):
    session = training.session({"w": ONES * 0}, "cuda")
    for k in (1, 2, 3):
        session.run({"x": ONES * k})
    launched = [type(one) for one in stand_in.log.of(Launch, GraphLaunch) if getattr(one, "generated", True)]
    assert launched == [GraphLaunch] * 3
    uploads = [copy for copy in stand_in.log.of(Copy) if copy.direction == "to_device"]
    assert len(uploads) == 4  # the weight once, and each x


@pytest.mark.parametrize(
    ("function", "reason"),
    [(lambda x: gkviz.cond(x.sum() > 0, np.exp, np.abs, x), "control flow"), (lambda x: x @ x, "library call")],
)
def test_a_session_says_why_it_cannot_replay(function, reason, cupy):
    assert reason in gkviz.compile(gkviz.trace(function, f32(4))).session(device="cuda").not_replayed


def test_timing_on_cuda_names_the_card(cupy):
    table = gkviz.compile(dump("m(x): a = Exp(x); a")).time("cuda", cache="warm")
    assert table.device[0].startswith("cuda (")
    assert table.time_us[0] > 0


def test_timing_on_cuda_replays_a_graph(stand_in):
    gkviz.compile(dump("m(x): a = Exp(x); a")).time("cuda", cache="warm")
    assert isinstance(stand_in.log.of(Launch, GraphLaunch)[-1], GraphLaunch)
