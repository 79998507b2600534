"""The `cuda` device, through real CuPy: on a GPU, or else on the stand-in, whose log and memory some tests read."""

import gc

import numpy as np
import pytest

import gkviz
from gkviz.runtime import devices
from tests.frontends.test_mindspore_dumps import assert_gives_saved_numbers, auto_monad
from tests.nvrtc import assert_compiles_for_gpu
from tests.stand_in import Copy, Gemm, GraphLaunch, HostWait, Launch, Malloc
from tests.support import assert_close, f32, in_one_area, softmax

MIB = 2**20


def i64(*shape):
    return gkviz.TensorType(shape, "int64")


def attention(q, k, v):
    return softmax(q @ k.transpose(0, 2, 1)) @ v


def compiled(function, *types, planner="traffic"):
    return gkviz.compile(gkviz.trace(function, *types), planner)


def plans(function, *types):
    return {planner: compiled(function, *types, planner=planner) for planner in ("unfused", "traffic")}


def held(cupy, stand_in):
    """The device memory that is taken, and the part of it that arrays hold."""
    gc.collect()
    return stand_in.memory.used, cupy.get_default_memory_pool().used_bytes()


def leave_free(cupy, stand_in, nbytes):
    gc.collect()
    cupy.get_default_memory_pool().free_all_blocks()
    stand_in.memory.capacity = stand_in.memory.used + nbytes


# The main job


@pytest.mark.parametrize("case", ["softmax", "adam", "attention"])
def test_a_real_dump_is_run_compared_timed_and_replayed(case, cupy):
    path = auto_monad("2.10.0", case)
    rules = gkviz.compile(gkviz.load(path), "mindspore")
    program = rules.program
    assert_gives_saved_numbers(program, path.parent, lambda inputs: rules.run(inputs, "cuda"))

    table = gkviz.compare({"rules": rules, "fastest": rules.with_planner("traffic")}, device="cuda")
    assert table.correct.all()
    assert set(table.method) == {"launches" if case == "attention" else "graph"}

    def in_a_session(inputs):
        session = rules.session({name: inputs[name] for name in program.written}, "cuda")
        outputs = session.run({name: array for name, array in inputs.items() if name not in program.written})
        assert bool(session.not_replayed) == (case == "attention")
        inputs.update(session.weights())
        return outputs

    assert_gives_saved_numbers(program, path.parent, in_a_session)


def test_the_timing_tab_times_a_real_dump_on_the_gpu(cupy):
    pytest.importorskip("anywidget")
    explorer = gkviz.explore(gkviz.load(auto_monad("2.10.0", "softmax")), planner="mindspore")
    assert explorer._overview["devices"][0] == "cuda"
    timings = explorer.time("cuda")
    assert timings.plans.correct.all()
    for table in (timings.plans, *timings.kernels.values()):
        assert table.device.str.startswith("cuda (").all()
        assert (table.time_us > 0).all()
        assert set(table.method) == {"graph"}


# Memory


@pytest.mark.corpus
@pytest.mark.parametrize("function", [softmax, lambda x: attention(x, x, x)], ids=["graph", "launches"])
def test_fifty_rounds_of_timing_hold_no_more_memory_than_two(function, cupy, stand_in, monkeypatch):
    monkeypatch.setattr("gkviz.runtime.timing.MIN_REPEATS", 1)
    monkeypatch.setattr("gkviz.runtime.timing.MAX_REPEATS", 1)
    compilation = compiled(function, f32(2, 8, 64), planner="mindspore")
    after = []
    for _ in range(50):
        gkviz.compare({"only": compilation}, device="cuda", cache="warm", check=False)
        after.append(held(cupy, stand_in))
    assert after[49] == after[1]


def test_tuning_and_sessions_give_their_memory_back(cupy, stand_in):
    compilation = compiled(softmax, f32(8, 64), planner="mindspore")
    inputs = compilation.program.random_inputs()
    after = []
    for _ in range(3):
        gkviz.tune(compilation, budget=0.01, device="cuda", cache="warm")
        compilation.session(device="cuda").run(inputs)
        after.append(held(cupy, stand_in)[1])
    assert after[2] == after[0]


def test_a_failed_capture_keeps_no_memory_and_the_run_goes_on(cupy, stand_in, monkeypatch):
    device = devices.get_device("cuda")
    capture = device.capture
    monkeypatch.setattr(device, "capture", lambda launch: capture(lambda: (launch(), device.finish())))
    compilation = compiled(softmax, f32(8, 64), planner="unfused")
    inputs, after = compilation.program.random_inputs(), []
    for _ in range(3):
        session = compilation.session(device="cuda")
        assert_close(session.run(inputs)[0], softmax(inputs["x"]))
        assert session.not_replayed.startswith("the capture failed")
        assert set(gkviz.compare({"only": compilation}, device="cuda", check=False).method) == {"launches"}
        after.append(held(cupy, stand_in))
    assert after[2] == after[1]


def test_a_kernel_too_large_for_the_gpu_loses_only_its_own_row(cupy, stand_in):
    compilation = compiled(lambda small, large: (-small, np.exp(large)), f32(64), f32(MIB), planner="unfused")
    leave_free(cupy, stand_in, 6 * MIB)
    table = compilation.time("cuda").set_index("name")
    assert table.time_us["Neg_fusion"] > 0
    assert "ran out of memory" in table.problem["Exp_fusion"]


def test_a_plan_too_large_for_the_gpu_loses_only_its_own_row(cupy, stand_in):
    both = plans(lambda x: (x[:, None] * x).sum(1), f32(1024))
    leave_free(cupy, stand_in, 2 * MIB)
    for check in (True, False):
        table = gkviz.compare(both, device="cuda", check=check).set_index("plan")
        assert "ran out of memory" in table.problem["unfused"]
        assert np.isnan(table.time_us["unfused"])
        assert table.time_us["traffic"] > 0


def test_the_timing_tab_names_a_plan_that_does_not_fit(cupy, stand_in):
    explorer = gkviz.explore(compiled(lambda x: (x[:, None] * x).sum(1), f32(1024)))
    leave_free(cupy, stand_in, 2 * MIB)
    explorer.time("cuda", "warm")
    assert [row["plan"] for row in explorer._timings["plans"]] == ["traffic"]
    assert explorer._timings["untimed"][0].startswith("The unfused plan was not timed")


def test_plans_whose_graphs_do_not_fit_side_by_side_are_all_launched(cupy, stand_in):
    one = compiled(lambda x: (x[:, None] * x).sum(1), f32(512), planner="unfused")
    leave_free(cupy, stand_in, 3 * MIB // 2)
    table = gkviz.compare({"one": one, "again": one}, device="cuda", cache="warm", check=False)
    assert list(table.method) == ["launches", "launches"]


def step_then_sum(w, x):
    w += 1
    return x[:, None] * x + w.sum()


def step_then_product(w, x):
    w += 1
    return (x[:, None] + w.sum()) @ x[None, :]


@pytest.mark.parametrize("step", [step_then_sum, step_then_product])
def test_a_session_that_runs_out_of_memory_keeps_its_weights(step, cupy, stand_in):
    session = compiled(step, f32(4), f32(512)).session({"w": np.zeros(4, "float32")}, "cuda")
    leave_free(cupy, stand_in, MIB // 2)
    with pytest.raises(gkviz.InputError, match="ran out of memory"):
        session.run({"x": np.ones(512, "float32")})
    assert not session.weights()["w"].any()


def test_a_session_with_no_room_for_a_graph_runs_without_one(cupy, stand_in):
    session = compiled(step_then_sum, f32(4), f32(512)).session({"w": np.zeros(4, "float32")}, "cuda")
    leave_free(cupy, stand_in, 3 * MIB // 2)  # for the result, but not for a graph's copy of it too
    assert session.run({"x": np.ones(512, "float32")})[0][0, 0] == 5
    assert "not enough memory for a graph" in session.not_replayed
    assert (session.weights()["w"] == 1).all()


def test_a_constant_takes_the_memory_that_the_pool_holds_idle_or_else_is_refused(cupy, stand_in):
    table = np.ones(MIB, "float32")
    program = gkviz.trace(lambda x: (x * table).max(), f32())
    leave_free(cupy, stand_in, 3 * MIB)
    with pytest.raises(gkviz.InputError, match="no room for a constant"):
        gkviz.compile(program).run({"x": 2.0}, "cuda")
    leave_free(cupy, stand_in, 6 * MIB)
    cupy.empty(5 * MIB, "uint8")
    assert gkviz.compile(program).run({"x": 2.0}, "cuda")[0] == 2


def test_cublas_with_no_memory_of_its_own_is_an_input_error(stand_in, cupy, monkeypatch):
    from cupy_backends.cuda.libs import cublas

    def refuse():
        raise cublas.CUBLASError(3)

    monkeypatch.setattr(cupy.cuda.device, "get_cublas_handle", refuse)
    with pytest.raises(gkviz.InputError, match="no room for cuBLAS"):
        compiled(lambda x: x @ x, f32(2, 2)).run({"x": np.ones((2, 2), "float32")}, "cuda")


def test_a_dropped_compilation_frees_its_constants_at_once(stand_in):
    table = np.ones(2**14, "float32")
    compilation, used = compiled(lambda x: x * table, table), []
    gc.disable()
    try:
        for _ in range(3):
            compilation.with_planner("unfused").run({"x": table}, "cuda")
            used.append(stand_in.memory.used)
    finally:
        gc.enable()
    assert used[2] == used[0]


def test_results_that_do_not_fit_on_the_gpu_undo_a_run_on_the_cpu(cupy, stand_in):
    session = compiled(step_then_sum, f32(4), f32(512)).session({"w": np.zeros(4, "float32")}, "cpu")
    x = cupy.ones(512, "float32")
    leave_free(cupy, stand_in, MIB // 2)
    with pytest.raises(gkviz.InputError, match="ran out of memory"):
        session.run({"x": x})
    assert not session.weights()["w"].any()


def test_a_pools_limit_counts_as_the_free_memory(cupy):
    pool = cupy.cuda.MemoryPool()
    pool.set_limit(10 * MIB)
    compilation = compiled(lambda x: x[:, None] * x, f32(8192))
    with pytest.raises(gkviz.InputError, match=r"need 0\.3 GB of memory, and 0\.0 GB are free"):
        compilation.run(compilation.program.random_inputs(), "cuda", allocator=pool)


def test_for_memcheck_each_buffer_is_an_allocation_of_its_own_size(stand_in, exact_allocations):
    compilation = compiled(lambda x: np.exp(x).sum(1), f32(3, 5), planner="unfused")
    compilation.run(compilation.program.random_inputs(), "cuda")
    assert sorted(malloc.nbytes for malloc in stand_in.log.of(Malloc)) == [12, 60, 60]


# What is captured, and how it is timed

PROGRAMS = {
    "softmax": (softmax, [f32(4, 8)], "graph"),
    "argmax": (lambda x: x.argmax(1), [f32(4, 8)], "graph"),
    "gather": (lambda x, i: np.exp(x[i]), [f32(4, 8), i64(3)], "graph"),
    "attention": (attention, [f32(2, 4, 8)] * 3, "launches"),
    "pooling": (lambda x: x.then("MaxPool", kernel_size=3), [f32(1, 2, 5, 5)], None),
    "convolution": (lambda x, w: x.then("Conv2D", w, kernel_size=3), [f32(1, 2, 5, 5), f32(3, 2, 3, 3)], None),
    "branch": (lambda x: gkviz.cond(x.sum() > 0, np.exp, np.abs, x), [f32(4)], "launches + host"),
}


@pytest.mark.parametrize("name", [name for name in PROGRAMS if name != "branch"])
def test_a_program_is_replayed_exactly_if_all_its_nodes_are_sinkable(name, stand_in):
    function, types, method = PROGRAMS[name]
    compilation = compiled(function, *types)
    session, inputs = compilation.session(device="cuda"), compilation.program.random_inputs()
    said = session.not_replayed
    for _ in range(2):
        assert_close(session.run(inputs)[0], gkviz.evaluate(compilation.program, inputs)[0])
    sinkable = compilation.support.query("device == 'cuda'").sinkable.all()
    assert sinkable == bool(stand_in.log.of(GraphLaunch)) == (not said) == (method == "graph")
    assert session.not_replayed == said


@pytest.mark.parametrize("name", PROGRAMS)
def test_all_the_plans_of_a_comparison_are_timed_by_one_method(name, cupy):
    function, types, expected = PROGRAMS[name]
    (method,) = set(gkviz.compare(plans(function, *types), device="cuda", cache="warm").method)
    assert method == expected if expected else method.startswith("launches")


def test_a_table_never_mixes_graphs_with_launches(stand_in):
    mixed = {"softmax": compiled(softmax, f32(4, 8)), "attention": compiled(attention, *[f32(2, 4, 8)] * 3)}
    mixed["softmax"].time("cuda")  # the device measures itself with graphs
    stand_in.log.clear()
    assert (
        set(gkviz.compare(mixed, device="cuda").method) == set(mixed["attention"].time("cuda").method) == {"launches"}
    )
    assert not stand_in.log.of(GraphLaunch)


def test_one_plan_that_waits_puts_the_hosts_time_into_all_and_says_so(cupy):
    function, types, _ = PROGRAMS["branch"]
    mixed = {"softmax": compiled(softmax, f32(4)), "branch": compiled(function, *types)}
    assert set(gkviz.compare(mixed, device="cuda").method) == {"launches + host"}


def test_the_timing_tab_and_the_plots_announce_the_hosts_time(cupy):
    pytest.importorskip("anywidget")
    explorer = gkviz.explore(compiled(lambda x: np.sort(np.exp(x)), f32(8)))
    timings = explorer.time("cuda", "warm")
    rows = explorer._timings["kernels"][0]["rows"]
    assert [row["name"] for row in rows if row["includes_host"]] == ["ArgSort_1"]
    assert gkviz.plot_times(timings.plans).axes[0].get_title("left").endswith("with Python's time")


def test_a_graph_that_python_is_too_slow_to_hide_says_so(stand_in, cupy, monkeypatch):
    monkeypatch.setattr(cupy.cuda, "Event", type("Reached", (cupy.cuda.Event,), {"done": True}))
    assert set(compiled(softmax, f32(4, 8)).time("cuda").method) == {"graph + host"}


# Waits


def waits_in(stand_in, compilation, cupy):
    """How often the host waits in a run, on inputs that are already on the GPU."""
    inputs = {name: cupy.asarray(array) for name, array in compilation.program.random_inputs().items()}
    compilation.run(inputs, "cuda")
    stand_in.log.clear()
    compilation.run(inputs, "cuda")
    return [record for record in stand_in.log.of(HostWait, Launch) if getattr(record, "generated", True)]


def test_a_constant_tuple_index_makes_nothing_wait(stand_in, cupy):
    @gkviz.function
    def pair(x):
        return np.exp(x), np.abs(x).sum()

    compilation = gkviz.compile(gkviz.trace(lambda x: pair(x)[0] / pair(-x)[1], f32(8)), skip=["inline"])
    assert any(node.op == "TupleGetItem" for node in compilation.module.steps.values())
    assert len(compilation.module.bodies) > 1
    assert HostWait not in map(type, waits_in(stand_in, compilation, cupy))


@pytest.mark.parametrize("gather", [lambda x, i: x[i], lambda x, i: np.take_along_axis(x, i, 0)])
def test_indices_are_checked_with_no_wait_before_the_last_launch(gather, stand_in, cupy):
    compilation = compiled(lambda x, i: np.exp(gather(x, i)), f32(8), i64(4), planner="unfused")
    kinds = list(map(type, waits_in(stand_in, compilation, cupy)))
    assert Launch not in kinds[kinds.index(HostWait) :]


def train_on_rows(w, i):
    rows = w[i]
    w -= rows.sum(0)
    return rows


@pytest.mark.parametrize("bad", [4, -5, 2**32 + 1])
def test_a_bad_index_is_an_error_that_leaves_the_weights_alone(bad, device):
    w = np.arange(8, dtype="float32").reshape(4, 2)
    session = compiled(train_on_rows, w, i64(2)).session({"w": w}, device)
    session.run({"i": np.array([0, -1])})
    with pytest.raises(gkviz.InputError, match=f"the index {bad} is out of range for an axis of size 4"):
        session.run({"i": np.array([0, bad])})
    np.testing.assert_array_equal(session.weights()["w"], w - w[0] - w[3])
    np.testing.assert_array_equal(session.run({"i": np.array([1, 1])})[0][0], w[1] - w[0] - w[3])


def test_a_bad_index_is_not_timed(cupy):
    inputs = {"x": np.ones(8, "float32"), "i": np.array([9])}
    with pytest.raises(gkviz.InputError, match="the index 9 is out of range"):
        gkviz.compare({"only": compiled(lambda x, i: x[i], *inputs.values())}, inputs, "cuda", check=False)


def test_constants_can_be_read_from_any_stream(cupy):
    table = np.arange(64, dtype="float32")
    compilation = compiled(lambda x: x + table, table)
    first, second = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    with first:
        compilation.session(device="cuda")  # which uploads them, and runs nothing
    np.testing.assert_array_equal(compilation.run({"x": table}, "cuda", stream=second)[0], 2 * table)


def test_a_session_keeps_in_step_with_the_stream_that_it_is_called_on(cupy):
    session = compiled(lambda x: x * 2, f32(64)).session(device="cuda")
    with cupy.cuda.Stream(non_blocking=True):
        for k in (1, 2):
            (result,) = session.run({"x": cupy.asarray(np.full(64, k, "float32"))})
            assert (result.get() == 2 * k).all()


def test_a_dropped_input_is_not_reused_while_another_stream_reads_it(cupy):
    compilation, stream = compiled(lambda x: x * 2, f32(8)), cupy.cuda.Stream(non_blocking=True)
    results = [compilation.run({"x": cupy.full(8, k, "float32")}, "cuda", stream=stream)[0] for k in (1, 2, 3)]
    assert [result.get()[0] for result in results] == [2, 4, 6]


def test_an_input_on_another_gpu_is_refused(cupy, stand_in):
    with cupy.cuda.Device(1):
        x = cupy.ones(8, "float32")
    with pytest.raises(gkviz.InputError, match="on GPU 1, and the run is on GPU 0"):
        compiled(lambda x: x * 2, f32(8)).run({"x": x}, "cuda")


def test_a_written_cupy_input_must_not_overlap_another(cupy):
    whole, compilation = cupy.zeros(8, "float32"), compiled(step_then_sum, f32(4), f32(4))
    compilation.run({"w": whole[::2], "x": whole[1::2]}, "cuda")
    with pytest.raises(gkviz.InputError, match="writes into w, so it must not share memory with x"):
        compilation.run({"w": whole[3:7], "x": whole[:4]}, "cuda")


# Library calls

PRODUCTS = {
    "matrices": ((5, 24), (24, 3), {}),
    "transposed": ((24, 5), (3, 24), {"transpose_a": True, "transpose_b": True}),
    "a batch, transposed": ((2, 3, 5, 24), (2, 3, 7, 24), {"transpose_b": True}),
    "a batch by one matrix": ((2, 5, 24), (24, 3), {}),
    "one matrix by a batch": ((5, 24), (2, 24, 3), {}),
    "grouped heads": ((2, 3, 4, 5, 24), (2, 3, 1, 24, 6), {}),
    "crossed batches": ((2, 1, 5, 24), (1, 3, 24, 6), {}),
    "vectors": ((24,), (24,), {}),
    "a vector by a batch": ((24,), (2, 24, 3), {}),
    "a batch by a vector": ((2, 3, 24), (24,), {}),
    "one row, transposed": ((24, 1), (1, 24), {"transpose_a": True, "transpose_b": True}),
    "an inner size of one": ((1, 5), (3, 1), {"transpose_a": True, "transpose_b": True}),
}


def product(name, dtype):
    *shapes, settings = PRODUCTS[name]
    types = (gkviz.TensorType(shape, dtype) for shape in shapes)
    return compiled(lambda a, b: a.then("BatchMatMul", b, **settings), *types)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("name", PRODUCTS)
def test_a_product(name, dtype, cupy):
    compilation = product(name, dtype)
    inputs = compilation.program.random_inputs()
    assert_close(compilation.run(inputs, "cuda")[0], gkviz.evaluate(compilation.program, inputs)[0])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", PRODUCTS)
def test_a_half_product_is_summed_in_float32_and_copies_nothing(name, dtype, stand_in, cupy):
    compilation = product(name, dtype)
    inputs = {name: cupy.asarray(array) for name, array in compilation.program.random_inputs().items()}
    stand_in.log.clear()
    compilation.run(inputs, "cuda")
    assert {(gemm.dtypes, gemm.compute) for gemm in stand_in.log.of(Gemm)} == {((dtype,) * 3, "float32")}
    assert not stand_in.log.of(Launch, Copy)


def test_a_half_convolution_is_not_widened(stand_in):
    types = (gkviz.TensorType(shape, "float16") for shape in [(2, 2, 5, 5), (3, 2, 2, 2)])
    compilation = compiled(lambda x, w: x.then("Conv2D", w, kernel_size=2), *types)
    inputs = compilation.program.random_inputs()
    assert_close(compilation.run(inputs, "cuda")[0], gkviz.evaluate(compilation.program, inputs)[0])
    assert {(gemm.dtypes, gemm.compute) for gemm in stand_in.log.of(Gemm)} == {(("float16",) * 3, "float32")}


def test_half_terms_that_overflow_alone_still_cancel(cupy):
    a, b = np.array([300, 300, 1], "float16"), np.array([300, -300, 2], "float16")
    assert compiled(lambda a, b: a @ b, a, b).run({"a": a, "b": b}, "cuda")[0] == 2


def assign_rows(x, i, updates):
    y = x * 1
    y[i] = updates
    return y


@pytest.mark.parametrize("dtype", ["int64", "int32", "uint8"])
def test_the_last_update_of_a_place_wins(dtype, device):
    rng = np.random.default_rng(0)
    inputs = {"x": np.zeros((5, 3), "float32"), "i": rng.integers(0, 4, 300).astype(dtype)}
    inputs["updates"] = rng.random((300, 3), "float32")
    expected = inputs["x"].copy()
    for place, update in zip(inputs["i"], inputs["updates"], strict=True):
        expected[place] = update
    np.testing.assert_array_equal(compiled(assign_rows, *inputs.values()).run(inputs, device)[0], expected)


# No plan fails to compile


def many_column_sums(x):
    return [(x * (i + 2)).sum(0) for i in range(30)]


def many_transposes(*xs):
    return [x.T + x[::-1].T for x in xs]


LARGE_KERNELS = {
    "column sums": (many_column_sums, [gkviz.TensorType((64, 256), "float64")]),
    "transposes": (many_transposes, [gkviz.TensorType((32 + i, 64), "float64") for i in range(8)]),
}


@pytest.mark.parametrize("block", [0, 512])
@pytest.mark.parametrize("name", LARGE_KERNELS)
def test_a_kernel_with_many_uses_of_shared_memory(name, block, device):
    function, types = LARGE_KERNELS[name]
    compilation = in_one_area(gkviz.trace(function, *types))
    compilation = compilation.set_launch(compilation.plan.areas[0].ops[0], block)
    assert compilation.cost.launches == 1
    inputs = compilation.program.random_inputs()
    for actual, expected in zip(compilation.run(inputs, device), function(*inputs.values()), strict=True):
        assert_close(actual, expected)
    assert_compiles_for_gpu(compilation, "sm_75", may_spill=True)


def test_an_op_with_more_operands_than_a_kernel_has_parameters_is_a_library_call():
    parts = [np.full(2, i, "float32") for i in range(4200)]
    compilation = compiled(lambda *parts: np.concatenate(parts) * 2, *parts)
    assert sorted(" + ".join(compilation.kernels.schedule).split(" + ")) == ["library", "pointwise"]
    (result,) = compilation.run(dict(zip(compilation.program.inputs, parts, strict=True)), "cpu")
    np.testing.assert_array_equal(result, np.concatenate(parts) * 2)
    assert_compiles_for_gpu(compilation)
