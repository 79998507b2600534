"""Changing the pipeline, and the dump after each pass."""

import json
import random

import numpy as np
import pytest

import gkviz
from gkviz.frontends.dump import write_dump
from gkviz.frontends.files import read
from gkviz.ir import VerifyError
from gkviz.ir.types import ITEMSIZE
from gkviz.passes import redundant_outputs
from tests.graphs import after_pass, dump
from tests.kernels.test_random_programs import assert_agrees_with_numpy
from tests.random_programs import random_function
from tests.support import ROOT, SHARED, assert_runs_right, corpus, corpus_files, f32


def test_the_table_of_passes():
    table = gkviz.compile(gkviz.sample("layernorm"), "mindspore").passes.set_index("name")
    assert list(table.index[[0, 4, 9]]) == ["stage0_inline_0_inline", "stage1_simplify_3_cse", "stage3_split_0_split"]
    assert table.iloc[0][["changed", "nodes_before", "nodes_after"]].tolist() == [True, 13, 12]
    assert not table.changed["stage1_simplify_3_cse"]
    assert (table.time_ms > 0).all()


def test_a_pass_can_be_switched_off_by_either_name():
    program = gkviz.trace(lambda x: np.exp(x) + np.exp(x), f32(4))
    assert [len(gkviz.compile(program, skip=skip).plan.home) for skip in ([], ["cse"], ["stage1_simplify_3_cse"])] == [
        2,
        3,
        3,
    ]
    with pytest.raises(gkviz.InputError, match="there is no pass 'csee'"):
        gkviz.compile(program, skip=["csee"])


def test_a_users_pass_runs_and_is_verified():
    def drop_double_negation(editor):
        for node in list(editor.nodes.values()):
            if node.op == "Neg" and editor[node.inputs[0]].op == "Neg":
                editor.replace({node.id: editor[node.inputs[0]].inputs[0]})

    def make_a_cycle(editor):
        editor.update(editor.output(editor.entry).id, inputs=(editor.output(editor.entry).id,))

    program, passes = dump("m(x): a = Neg(x); b = Neg(a); c = Exp(b); c"), gkviz.default_passes()
    compilation = gkviz.compile(program, passes=[passes[0], drop_double_negation, *passes[1:]])
    assert compilation.passes.iloc[1][["name", "changed"]].tolist() == ["stage0_inline_1_drop_double_negation", True]
    assert list(compilation.plan.home) == ["Exp_1"]
    with pytest.raises(VerifyError, match="after stage0_custom_0_make_a_cycle, Exp_1: it depends on itself"):
        gkviz.compile(program, passes=[make_a_cycle])


@pytest.mark.parametrize("seed", range(80))
def test_any_passes_in_any_order_keep_the_result(seed):
    rng, (function, inputs) = random.Random(seed), random_function(seed)
    passes = rng.choices(gkviz.default_passes(), k=rng.randint(0, 9))
    compilation = gkviz.compile(gkviz.trace(function, **inputs), passes=passes, verify=True)
    assert_agrees_with_numpy(lambda given: compilation.run(given, "cpu"), function, inputs)


@pytest.mark.parametrize("seed", range(40))
def test_any_passes_in_any_order_obey_monads(seed):
    rng = random.Random(seed)
    path = rng.choice(sorted(corpus("ir").glob("2.*/adam/**/*.ir")))
    passes = rng.choices(gkviz.default_passes(), k=rng.randint(0, 9))
    assert_runs_right(gkviz.compile(gkviz.load(path), passes=passes, verify=True), "cpu")


def test_dumps_go_where_the_argument_or_the_environment_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = gkviz.sample("softmax")
    gkviz.compile(program)
    assert not list(tmp_path.iterdir())
    names = {f"{name}.ir" for name in gkviz.compile(program, dump="chosen").passes.name}
    monkeypatch.setenv("MS_DEV_DUMP_GRAPH_KERNEL_IR", "on")
    monkeypatch.setenv("RANK_ID", "3")
    gkviz.compile(program)
    for folder in ("chosen", "rank_3"):
        assert {path.name for path in (tmp_path / folder / "verbose_ir_files").iterdir()} == names
    text = (tmp_path / "rank_3/verbose_ir_files/stage0_inline_0_inline.ir").read_text()
    assert text.startswith("#IR entry      : @softmax\n#attrs         :\n")
    assert "  %2(Exp_1) = Exp(%1)\n      : (<Tensor[Float32], (4096, 1024)>) -> (" in text


def assert_reads_back(module):
    text = write_dump(module)
    again = read(text, "again")
    assert write_dump(again.module) == text
    assert {name: node.type for name, node in again.module.steps.items()} == {
        name: node.type for name, node in module.steps.items()
    }
    assert all(repr(node.attrs) == repr(module.steps[name].attrs) for name, node in again.module.steps.items())
    return again


@pytest.mark.parametrize("seed", range(40))
def test_each_dump_of_a_random_program_reads_back(seed):
    function, inputs = random_function(seed)
    for module in dict.fromkeys(record.after for record in gkviz.compile(gkviz.trace(function, **inputs)).history):
        again = assert_reads_back(module)
        assert_agrees_with_numpy(lambda given, again=again: gkviz.evaluate(again, given), function, inputs)


@pytest.mark.parametrize("name", corpus_files("ir/2.*/*/*.ir") + corpus_files("split/public/*.json"))
def test_a_file_from_mindspore_reads_back_to_the_same_plan(name):
    compilation = gkviz.compile(gkviz.load(corpus(name)), "mindspore")
    assert_reads_back(compilation.module)
    again = gkviz.compile(assert_reads_back(compilation.program.module), "mindspore")
    assert [len(area.ops) for area in again.plan.areas] == [len(area.ops) for area in compilation.plan.areas]


@pytest.mark.parametrize("dtype", ITEMSIZE)
def test_constants_read_back_bit_for_bit(dtype, tmp_path):
    bits = np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 256, (5, 40 * ITEMSIZE[dtype]), "uint8")
    constant = bits.view(dtype)
    with np.errstate(invalid="ignore"):
        constant[constant != constant] = np.nan if "float" in dtype else 0
    gkviz.save(gkviz.trace(lambda: constant), tmp_path / "constant.ir")
    assert gkviz.evaluate(gkviz.load(tmp_path / "constant.ir"), {})[0].tobytes() == constant.tobytes()


def test_any_name_reads_back(tmp_path):
    name = '%1) = "x", ~41 {名}\n@: <\\'
    text = (ROOT / "sample_graphs/recompute.json").read_text()
    for old in ("input_0", "output_0_1", "recompute_cast_two_reduces", "Cast"):
        text = text.replace(f'"{old}"', json.dumps(name + old))
    assert list(assert_reads_back(read(text, "names").module).inputs) == [name + "input_0"]


def test_a_dump_in_a_newer_format_is_refused(tmp_path):
    text = (ROOT / "sample_graphs/adapters.ir").read_text().replace("gkviz_format : 1", "gkviz_format : 2")
    (tmp_path / "new.ir").write_text(text)
    with pytest.raises(gkviz.InputError, match="line 3: this dump has format 2, and needs a newer gkviz"):
        gkviz.load(tmp_path / "new.ir")


def real_pairs():
    """Each dump after MindSpore's own elimination, with the one before it."""
    for name in corpus_files("ir/2.*/**/*eliminate_redundant_output*.ir"):
        after = SHARED / "corpus" / name
        if name == "missing":
            yield name, name
        for before in after.parent.glob(f"{int(after.name[:4]) - 1:04}_*") if after.exists() else ():
            yield before.relative_to(SHARED / "corpus").as_posix(), name


@pytest.mark.parametrize(("before", "after"), list(real_pairs()))
def test_redundant_outputs_go_as_they_do_in_mindspore(before, after):
    def outputs(program):
        module = program.module
        return {
            kernel.name: [(op.op, op.type) for op in module.results(kernel.id)]
            for kernel in module.functions
            if kernel.is_kernel
        }

    result, _ = after_pass(gkviz.load(corpus(before)), redundant_outputs.eliminate)
    assert outputs(result) == outputs(gkviz.load(corpus(after)))
