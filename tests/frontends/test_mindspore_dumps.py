"""Real dumps give the numbers that MindSpore computed."""

import json

import numpy as np
import pytest

import gkviz
from gkviz.draw import draw
from gkviz.frontends.dump import scope_of
from gkviz.frontends.folders import load_folder
from tests.nvrtc import assert_compiles_for_gpu
from tests.support import corpus, corpus_files

VERSIONS = ["2.0.0", "2.10.0"]
MAIN_CASES = ["softmax", "layernorm", "adam", "nested_calls", "attention"]


def auto_monad(version, case):
    return next(corpus(f"ir/{version}/{case}").glob("*_auto_monad_*.ir"))


def assert_gives_saved_numbers(program, folder, run):
    files = sorted(folder.glob("io*.npz"))
    assert files
    for file in files:
        saved = dict(np.load(file))
        inputs = {name: saved.get(f"in/{name}", saved.get(f"param/{name}")) for name in program.inputs}
        actual = {f"out/{i}": output for i, output in enumerate(run(inputs))}
        actual |= {f"after/{name}": inputs[name] for name in program.written}
        assert actual.keys() == {key for key in saved if key.startswith(("out/", "after/"))}
        for key, array in actual.items():
            scale = max(1, np.abs(saved[key]).max())
            np.testing.assert_allclose(array, saved[key], rtol=1e-3, atol=1e-5 * scale, strict=True)


@pytest.mark.parametrize("case", [*MAIN_CASES, "if_else", "while_loop", "switch_layer", "recursion", "closure"])
@pytest.mark.parametrize("version", VERSIONS)
def test_dump_from_before_inlining_runs_on_each_device(version, case, device):
    path = auto_monad(version, case)
    compilation = gkviz.compile(gkviz.load(path), verify=True)
    assert_gives_saved_numbers(compilation.program, path.parent, lambda inputs: compilation.run(inputs, device))


@pytest.mark.parametrize("planner", ["mindspore", "unfused"])
@pytest.mark.parametrize("case", MAIN_CASES)
@pytest.mark.parametrize("version", VERSIONS)
def test_kernels_compile_for_sm_90(version, case, planner):
    assert_compiles_for_gpu(gkviz.compile(gkviz.load(auto_monad(version, case)), planner))


@pytest.mark.parametrize("case", corpus_files("ir/*.0/*"))
def test_every_graph_opens_and_every_runnable_one_is_right(case):
    manifest = json.loads(corpus("ir/MANIFEST.json").read_text())
    entries = {name: entry for name, entry in manifest.items() if f"ir/{name}".startswith(f"{case}/")}
    for name, entry in entries.items():
        if entry["kind"] != "graph":
            with pytest.raises(gkviz.InputError, match="neither a MindSpore graph dump"):
                gkviz.load(corpus(f"ir/{name}"))
            continue
        program = gkviz.load(corpus(f"ir/{name}"))
        assert len(program.module.functions) == entry["graphs"], name
        compilation = gkviz.compile(program, verify=True)
        if entry["numeric"] in ("ok", "ok against the 2.0.0 npz"):
            saved = corpus(case if entry["numeric"] == "ok" else case.replace("1.0.0", "2.0.0"))
            for form in (program, gkviz.Program(compilation.module, name)):
                assert_gives_saved_numbers(form, saved, lambda inputs, form=form: gkviz.evaluate(form, inputs))
            assert_gives_saved_numbers(program, saved, lambda inputs, c=compilation: c.run(inputs, "cpu"))


@pytest.mark.corpus
@pytest.mark.parametrize("case", corpus_files("ir/*.0/*"))
def test_every_graph_draws(case):
    folder = load_folder(corpus(case))
    assert all("<svg" in draw(program.module).svg() for program in folder)


def test_an_elided_constant_becomes_an_input():
    path = next(corpus("ir/2.10.0/block_grad").glob("*validate*.ir"))
    program = gkviz.load(path)
    assert program.inputs["constant_1"] == gkviz.TensorType((6, 8))
    assert next(param for param in program.module.params(program.module.entry) if param.attrs).attrs == {"elided": True}
    ones = {"constant_1": np.ones((6, 8), "float32")}
    assert_gives_saved_numbers(program, path.parent, lambda inputs: gkviz.evaluate(program, inputs | ones))


def test_a_dynamic_axis_takes_any_size(device):
    compilation = gkviz.compile(gkviz.load(auto_monad("2.10.0", "dynamic_shape")))
    for rows in (1, 5, 70):
        x, weight = (
            np.random.default_rng(rows).normal(size=(rows, 8)).astype("float32"),
            np.arange(8, dtype="float32"),
        )
        (result,) = compilation.run({"x": x, "weight": weight}, device)
        np.testing.assert_allclose(result, x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * weight, rtol=1e-5)


def test_a_node_keeps_the_users_source_line():
    program = gkviz.load(auto_monad("2.10.0", "softmax"))
    assert program.module.steps["Exp_1"].source == ("/home/user/net.py", 39, "e = self.exp(x - self.max(x, -1))")


@pytest.mark.parametrize(
    ("version", "scope"), [("2.0.0", "Default/fc1-Linear"), ("2.10.0", "Default/fc1-Linear/MatMul-op0")]
)
def test_an_op_keeps_its_scope(version, scope):
    program = gkviz.load(next(corpus(f"ir/{version}/mlp").glob("*validate*")))
    assert scope_of(program.module.steps["MatMul_1"]) == scope


def test_a_captured_node_of_1_0_is_marked_and_blocks_running():
    program = gkviz.load(corpus("ir/1.0.0/closure/0004_4_abstract_specialize.ir"))
    assert "Ambiguous_1" in draw(program.module).svg()
    for run in (
        lambda inputs: gkviz.evaluate(program, inputs),
        lambda inputs: gkviz.compile(program).run(inputs, "cpu"),
    ):
        with pytest.raises(
            gkviz.InputError, match="uses a node of an enclosing graph, and the dump does not say which"
        ):
            run(program.random_inputs())


def test_a_loop_is_cloned_with_its_closures():
    path = corpus("ir/2.10.0/while_loop/01_type_inference_0001.ir")
    compilation = gkviz.compile(gkviz.load(path), inliner=gkviz.Inliner(use_move=False), verify=True)
    assert "cloned" in set(compilation.decisions.outcome)


def test_a_kernel_that_stays_whole_keeps_mindspores_name():
    path = next(corpus("ir/2.10.0/softmax/graph_kernel").glob("0023_*"))
    assert "Sub_Exp_split" in set(gkviz.compile(gkviz.load(path), "mindspore").kernels.name)
