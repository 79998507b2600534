"""Each sample runs, and shows what its line says that it shows."""

import pytest

import gkviz
from gkviz.compilation.usual import usual_options
from gkviz.frontends.samples import index
from tests.nvrtc import assert_compiles_for_gpu
from tests.support import assert_runs_right

SHOWN = {
    "inline_gates": ["flag defer_inline", "flag stub", "stage 1 of a pipeline of 2", "flag output_no_recompute"],
    "inline_criteria": ["“trivial”", "“core”", "“force inline”", "“inline inside”", "Kept the call to plain"],
    "direct_inliner": ["“force inline”", "Kept the call to trivial"],
    "no_move": ["use_move is off"],
    "branches": ["holds a branch, which is never cloned", "never uses unused"],
    "doubling": ["would pass the limit of 50 nodes"],
    "recursion": ["is recursive"],
    "higher_order": ["Replaced forward by scale", "2 arguments for 1 parameter", "even is recursive"],
    "recompute": ["Copied Cast"],
    "stitch": ["rule 12, stitch"],
    "basic_areas": ["is basic, and stays in the main graph"],
    "scatter_cycle": ["MindSpore would not give this plan"],
    "saved_answer": ["One area holds 8 ops"],
    "cyclic_answer": ["stays whole", "the areas form a cycle"],
    "redundant_outputs": [
        "whole tuple",
        "repeated getitem",
        "repeats output 0",
        "nothing uses output",
        "needs no tuple",
    ],
    "adam": ["is one area, and stays as it was"],
}


def compiled(name):
    program = gkviz.sample(name)
    return gkviz.compile(program, verify=True, **usual_options(program))


@pytest.mark.parametrize("name", SHOWN)
def test_a_sample_shows_its_behaviour(name):
    sentences = " ".join(compiled(name).decisions.sentence)
    assert [phrase for phrase in SHOWN[name] if phrase not in sentences] == []


@pytest.mark.parametrize("name", [name for name, entry in index().items() if entry.get("runs", True)])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True)
def test_a_sample_runs(name, device):
    assert_runs_right(compiled(name), device)


@pytest.mark.parametrize("name", index())
def test_a_sample_compiles_for_sm_90(name):
    assert_compiles_for_gpu(compiled(name))
