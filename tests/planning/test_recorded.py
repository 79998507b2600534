"""The recorded planner gives the kernels that a dump holds."""

import json
from collections import Counter

import pytest

import gkviz
from gkviz.frontends.files import save
from gkviz.planning.planner import is_compute
from gkviz.planning.recorded import holds_split
from tests.frontends.test_mindspore_dumps import assert_gives_saved_numbers
from tests.ops.test_mindspore_ops import one_op
from tests.support import ROOT, assert_runs_right, corpus, corpus_files


def as_written(names):
    """An expansion's parts are named after the op that they came from."""
    return frozenset(name.partition(".")[0] for name in names)


def assert_has_the_dumps_kernels(program, compilation):
    module = program.module
    made = as_written(compilation.plan.home)  # gkviz folds constants, merges repeats and drops what nothing uses
    kernels = [as_written(op.name for op in module.members[f.id]) & made for f in module.functions if f.is_kernel]
    loose = [as_written([op.name]) & made for body in module.bodies for op in module.members[body.id] if is_compute(op)]
    assert Counter(as_written(area.ops) for area in compilation.plan.areas) == Counter(filter(None, kernels + loose))


@pytest.mark.parametrize("folder", corpus_files("ir/2.*/*/graph_kernel*"))
def test_the_same_kernels_and_the_same_numbers(folder):
    manifest = json.loads(corpus("ir/MANIFEST.json").read_text())
    for path in sorted(corpus(folder).glob("*.ir"))[-2:]:
        program = gkviz.load(path)
        compilation = gkviz.compile(program, "recorded", verify=True)
        assert holds_split(program) == ("graph_kernel" in path.read_text(encoding="utf-8").replace("graph_kernel_", ""))
        assert_has_the_dumps_kernels(program, compilation)
        if manifest[path.relative_to(corpus("ir")).as_posix()]["numeric"] == "ok":
            assert_gives_saved_numbers(program, path.parent.parent, lambda inputs, c=compilation: c.run(inputs, "cpu"))


def test_ops_outside_kernels_stay_alone_and_an_expansion_stays_whole():
    program = gkviz.load(next(corpus("ir/2.10.0/softmax_op").glob("*validate*")))
    compilation = gkviz.compile(program, "recorded")
    assert not holds_split(program)
    assert [(as_written(area.ops), len(area.ops)) for area in compilation.plan.areas] == [
        ({"Mul_1"}, 1),
        ({"Add_1"}, 1),
        ({"Softmax_1"}, 5),
    ]
    assert list(compilation.kernels.launches) == [1, 1, 1]


def test_an_optimiser_is_one_area_with_its_stores(device):
    program, _ = one_op("ApplyMomentum($x, $y, $s, $d, F32(0.5), U)")
    compilation = gkviz.compile(program, "recorded", verify=True)
    assert [as_written(area.ops) for area in compilation.plan.areas] == [{"ApplyMomentum_1", "Assign_1", "Assign_2"}]
    assert_runs_right(compilation, device)


def test_only_a_dump_holds_a_split(tmp_path):
    traced = gkviz.compile(gkviz.sample("softmax"), "mindspore")
    kernel = gkviz.load(ROOT / "sample_graphs/stitch.json")
    assert not any(map(holds_split, (traced.program, kernel)))
    assert len(gkviz.compile(kernel, "recorded").plan.areas) == 1
    save(gkviz.Program(traced.module, "split"), tmp_path / "split.ir")
    saved = gkviz.load(tmp_path / "split.ir")
    assert holds_split(saved)
    assert {frozenset(area.ops) for area in gkviz.compile(saved, "recorded").plan.areas} == {
        frozenset(area.ops) for area in traced.plan.areas
    }


def test_why_not_says_which_op_no_kernel_of_the_file_holds():
    compilation = gkviz.explore(corpus("ir/2.10.0/layernorm")).compilation
    assert compilation.why_not("Sqrt_1", "RealDiv_1").reason.startswith("The file has RealDiv_1 outside every kernel")
    assert list(compilation.areas.index) == sorted(compilation.areas.index)
    split = gkviz.compile(gkviz.sample("split_layernorm"), "mindspore")
    assert split.why_not("ReduceSum_2", "Mul_4").reason.endswith("The file's kernels count as clusters.")
