"""Every graph of the corpus, under every planner, on every device that can hold it."""

import json

import pytest

import gkviz
from gkviz.analysis.checking import with_checker
from gkviz.runtime.devices import get_device
from tests.nvrtc import assert_compiles_for_gpu
from tests.support import assert_right_but_for_noise, corpus, corpus_files, need_device

GRAPHS = corpus_files("split/*/*.json") + [name for name in corpus_files("split/*/*.info") if name != "missing"]
PLANNERS = ["traffic", "mindspore", "unfused"]
CANNOT_RUN = {
    "aicore_mind_trick_cases__MatMul_fusion": "FRACTAL_NZ",
    "aicore_ascend_ci__Mul_Add_Cast_ReduceMax_Reshape_Cast_Sub_Exp_Redu": "FRACTAL_NZ",
    "complex__complex_fusion": "[Cc]omplex",
    "sponge__Mul_Gather_Gather_Sub_Cast_Cast_Mul_Mul_ReduceSu": "complex64|CReal|CImag|Complex",
}
# Their kernels hold hundreds of live values, or divide often: a division's slow path is a call, which saves registers.
MAY_SPILL = ("random_2000_s0",)
SIMULATED_BYTES, SIMULATED_OPS = 2**20, 60


@pytest.mark.parametrize("name", GRAPHS)
def test_traffic_never_predicts_a_slower_plan_and_the_cost_is_the_kernels(name):
    ours = gkviz.compile(gkviz.load(corpus(name)))
    theirs = ours.with_planner("mindspore")
    if ours.program.name not in CANNOT_RUN:
        assert ours.cost.seconds <= theirs.cost.seconds * (1 + 1e-9)
        for one in (ours, theirs):
            assert one.cost[:3] == tuple(
                map(sum, zip((0, 0, 0), *(info.cost[:3] for info in one.launched), strict=True))
            )


def assert_right_under_each_planner(name, program, devices):
    first = gkviz.compile(program)
    inputs, checker = with_checker(program, None)
    for compilation in map(first.with_planner, PLANNERS):
        for device in devices:
            need_device(device)
            found = checker.whole(compilation, inputs, get_device(device))
            assert_right_but_for_noise(found, f"{name} under {compilation.planner.name} on {device}")
    return first


@pytest.mark.corpus
@pytest.mark.parametrize("name", GRAPHS)
def test_a_composite_kernel_is_right_and_compiles_for_a_gpu(name):
    program = gkviz.load(corpus(name))
    if cause := CANNOT_RUN.get(program.name):
        with pytest.raises(gkviz.InputError, match=cause):
            gkviz.check(gkviz.compile(program), device="cpu")
        return
    compilation = assert_right_under_each_planner(name, program, ["cpu"])
    for planner in PLANNERS:
        assert_compiles_for_gpu(compilation.with_planner(planner), may_spill=program.name in MAY_SPILL)
    if compilation.cost.nbytes <= SIMULATED_BYTES and len(compilation.plan.home) <= SIMULATED_OPS:
        need_device("cuda-sim")
        assert gkviz.check(compilation, device="cuda-sim")


@pytest.mark.gpu
@pytest.mark.parametrize("name", corpus_files("split/generated/*_64x128.json"))
def test_a_small_composite_kernel_on_a_gpu(name):
    assert_right_under_each_planner(name, gkviz.load(corpus(name)), ["cuda"])


@pytest.mark.corpus
@pytest.mark.parametrize("case", corpus_files("ir/*/*/"))
def test_a_dump_is_right_and_compiles_for_a_gpu(case):
    manifest = json.loads(corpus("ir/MANIFEST.json").read_text())
    names = [
        name for name, entry in manifest.items() if f"ir/{name}".startswith(f"{case}/") and entry.get("numeric") == "ok"
    ]
    for name in names:
        program = gkviz.load(corpus(f"ir/{name}"))
        devices = ["cpu", "cuda-sim"] if name == names[-1] else ["cpu"]
        compilation = assert_right_under_each_planner(name, program, devices)
        for planner in PLANNERS:
            assert_compiles_for_gpu(compilation.with_planner(planner))
