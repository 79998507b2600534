"""Launch plans, their memory, and what a run does when a machine or a process is not the usual one."""

import itertools
import multiprocessing
import pickle
import platform
import subprocess
import sys

import numpy as np
import pytest

import gkviz
from gkviz.program import memory
from gkviz.runtime.devices import get_device
from gkviz.runtime.launch_plan import Storage
from tests.support import ROOT, assert_runs_right, f32, softmax


def runner_of(compilation):
    return compilation.executable(get_device("cpu")).runner(list(compilation.program.random_inputs().values()))


def test_a_chain_needs_two_buffers_however_long_it_is():
    def chain(x):
        for _ in range(20):
            x = np.tanh(x)
        return x

    plan = runner_of(gkviz.compile(gkviz.trace(chain, f32(256, 256)), "unfused")).memory
    assert (plan.arena_bytes, plan.peak_bytes) == (256 * 256 * 4, 2 * 256 * 256 * 4)


def test_gradients_take_the_places_of_activations(device):
    def forward_and_backward(x):
        activations = [x]
        for _ in range(12):
            activations.append(np.tanh(activations[-1]))
        gradients = [x]
        for activation in activations[:0:-1]:
            gradients.append(gradients[-1] * activation)
        return gradients[1:]

    compilation = gkviz.compile(gkviz.trace(forward_and_backward, f32(2**13)), "unfused")
    assert runner_of(compilation).memory.peak_bytes == 13 * 2**13 * 4
    assert_runs_right(compilation, device)


@pytest.mark.parametrize("seed", range(5))
def test_buffers_that_are_alive_together_never_overlap(seed):
    def tangle(x):
        rng, values = np.random.default_rng(seed), [x]
        for _ in range(40):
            a, b = (values[i] for i in rng.integers(len(values), size=2))
            values.append(np.broadcast_to(a.max() + b.min(), int(rng.choice([1, 70, 3000, 9000, 20_000]))) * 2)
        return values[-3:]

    runner = runner_of(gkviz.compile(gkviz.trace(tangle, f32(4)), "unfused"))
    plan, memory, spans = runner.plan, runner.memory, []
    outputs = plan.stored_as(Storage.OUTPUT)
    for number in plan.stored_as(Storage.TEMPORARY) + outputs:
        uses = [position for position, step in enumerate(plan.steps) if number in step.buffers]
        block = "arena" if number in memory.offsets else memory.lenders.get(number, number)
        start = memory.offsets.get(number, 0)
        end = start + plan.buffers[number].type.nbytes
        assert end <= (memory.arena_bytes if block == "arena" else plan.buffers[block].type.nbytes)
        spans.append((block, range(uses[0], len(plan.steps) if number in outputs else uses[-1] + 1), range(start, end)))
    for (block, *a), (other, *b) in itertools.combinations(spans, 2):
        assert block != other or any(x.stop <= y.start or y.stop <= x.start for x, y in zip(a, b, strict=True))
    assert memory.peak_bytes < sum(len(addresses) for *_, addresses in spans)


def test_a_released_result_lends_its_memory_to_the_next():
    compilation, x = gkviz.compile(gkviz.trace(lambda x: x + 1, f32(333, 512))), np.zeros((333, 512), "float32")
    assert len({compilation.run({"x": x}, "cpu")[0].ctypes.data for _ in range(4)}) == 1


def step_then_gather(w, i):
    w += 1
    return (w * 2)[i]


def step_then_branch(w, i):
    w += 1
    return gkviz.cond(w.sum() > 0, lambda: w[i], lambda: -w[i])


@pytest.mark.parametrize("function", [step_then_gather, step_then_branch])
def test_a_run_that_fails_after_a_write_undoes_it(function, device):
    inputs = {"w": np.zeros(4, "float32"), "i": np.array([7])}
    with pytest.raises(gkviz.InputError, match="out of range"):
        gkviz.compile(gkviz.trace(function, *inputs.values()), "unfused").run(inputs, device)
    assert not inputs["w"].any()


def test_a_compilation_pickles_after_it_has_run_and_been_timed():
    compilation = gkviz.compile(gkviz.trace(softmax, f32(4, 8)), "mindspore").cut("Exp_1")
    inputs = compilation.program.random_inputs()
    expected = compilation.run(inputs, "cpu")
    compilation.time("cpu", cache="warm")
    compilation.cuda_source(compilation.kernels.name[0])
    copy = pickle.loads(pickle.dumps(compilation))
    assert copy.plan == compilation.plan
    np.testing.assert_array_equal(copy.run(inputs, "cpu"), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_child_can_run_asynchronously():
    compilation, inputs = gkviz.compile(gkviz.trace(lambda x: x + 1, f32(4))), {"x": np.ones(4, "float32")}
    session = compilation.session(device="cpu")

    def run():
        assert compilation.run_async(inputs, "cpu").result(timeout=60)[0][0] == 2
        assert session.run_async(inputs).result(timeout=60)[0][0] == 2

    run()
    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    child.join()
    assert child.exitcode == 0


def run_in_a_new_process(script):
    finished = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr[-2000:]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_a_result_past_the_process_limit_is_an_input_error():
    run_in_a_new_process("""
import resource, numpy as np, pytest, gkviz
resource.setrlimit(resource.RLIMIT_AS, (6 * 10**9,) * 2)
program = gkviz.trace(lambda x: x[:, None] * x, gkviz.TensorType((45_000,)))
compilation, inputs = gkviz.compile(program), program.random_inputs()
for attempt in (
    lambda: compilation.run(inputs, "cpu"),
    lambda: gkviz.evaluate(program, inputs),
    lambda: gkviz.check(compilation, device="cpu"),
):
    with pytest.raises(gkviz.InputError, match="memory"):
        attempt()
assert "memory" in compilation.time("cpu", cache="warm").problem[0]
""")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_memory_kept_for_reuse_does_not_count_against_the_next_run():
    run_in_a_new_process("""
import resource, psutil, gkviz
compilation = gkviz.compile(gkviz.trace(lambda x: x[:, None] * x, gkviz.TensorType((7000,))))
inputs = compilation.program.random_inputs()
compilation.run(inputs, "cpu")
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 100 * 10**6,) * 2)
compilation.run(inputs, "cpu")
""")


@pytest.mark.parametrize(
    "files",
    [
        {"memory.max": "1000000\n", "memory.current": "700000\n", "memory.stat": "anon 5\ninactive_file 200000\n"},
        {
            "memory/memory.limit_in_bytes": "1000000\n",
            "memory/memory.usage_in_bytes": "700000\n",
            "memory/memory.stat": "cache 9\ntotal_inactive_file 200000\n",
        },
    ],
    ids=["cgroup v2", "cgroup v1"],
)
def test_a_containers_limit_bounds_the_free_memory(files, tmp_path, monkeypatch):
    (tmp_path / "memory").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    assert memory.host_memory() == 500_000
    (tmp_path / next(iter(files))).write_text("max\n")
    assert memory.host_memory() > 1_000_000


@pytest.mark.parametrize("processor", ["nehalem", "x86-64"])
def test_float16_on_an_x86_processor_without_f16c(processor):
    if "x86_64" not in platform.machine():
        pytest.skip("needs an x86 processor")
    run_in_a_new_process(f"""
import llvmlite.binding as llvm, numpy as np, gkviz
features = llvm.get_host_cpu_features()
kept = {{"sse", "sse2", "64bit", "cmov", "cx8"}}
kept |= {{"sse3", "ssse3", "sse4.1", "sse4.2", "popcnt"}} if {processor!r} == "nehalem" else set()
features.update({{name: name in kept for name in features}})
llvm.get_host_cpu_features, llvm.get_host_cpu_name = lambda: features, lambda: {processor!r}

def assert_as_numpy(function, x):
    (actual,) = gkviz.compile(gkviz.trace(function, x)).run({{"x": x}}, "cpu")
    np.testing.assert_array_equal(actual, function(x), strict=True)
    assert (np.signbit(actual) == np.signbit(function(x)))[~np.isnan(actual)].all()

np.seterr(all="ignore")
halves = np.arange(2**16, dtype="uint16").view("float16")
ordered = np.sort(halves[np.isfinite(halves)]).astype("float32")
ties = np.append((ordered[1:] + ordered[:-1]) / 2, np.float32([65520, -65520, 1e30, 1e-45]))
singles = np.concatenate([halves.astype("float32"), ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties)])
assert_as_numpy(lambda x: x.astype("float32"), halves)
assert_as_numpy(lambda x: x.astype("float16"), singles)
assert_as_numpy(lambda x: x.astype("float16"), singles.astype("float64") * (1 + 1e-12))
assert_as_numpy(lambda x: np.floor(x[::3] * 3) + x[::-3], halves)
assert_as_numpy(lambda x: x.reshape(256, 256).T[[3, 1]].max(0), halves)
program = gkviz.trace(lambda x: np.exp(x) + x, gkviz.TensorType((99,), "float16"))
assert gkviz.check(gkviz.compile(program), device="cpu")
""")
