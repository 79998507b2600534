"""Dump folders open in MindSpore's order, and each pass shows what it changed and no more."""

import json
import re
import shutil

import pytest

import gkviz
from gkviz.draw.diff import differences
from gkviz.frontends.alignment import aligned
from gkviz.frontends.files import read
from gkviz.frontends.folders import load_folder
from gkviz.program import verify
from tests.support import ROOT, corpus

TYPE = "<Tensor[Float32], (4)>"


def chain(*ops):
    """A dump that applies `ops` one after another."""
    lines = ["# IR entry: @g", f"%para1_x : {TYPE}", "subgraph @g() {"]
    for number, op in enumerate(ops):
        operand = f"%{number - 1}" if number > 0 else "%para1_x"
        lines += [f"  %{number}(n) = {op}({operand})", f"      : ({TYPE}) -> ({TYPE})"]
    return "\n".join([*lines, f"  Return(%{len(ops) - 1})", "}"])


def changes(before, after):
    verify(after)
    old, new = differences(before, after)
    return sorted((mark, (before if key in old else after)[key].name) for key, mark in (old | new).items())


@pytest.mark.parametrize("version", ["2.0.0", "2.10.0"])
def test_a_real_folder_lists_every_graph_in_order(version):
    folder = load_folder(corpus(f"ir/{version}/tiny/dump"))
    manifest, prefix = json.loads(corpus("ir/MANIFEST.json").read_text()), f"{version}/tiny/dump/"
    graphs = {
        name.removeprefix(prefix)
        for name, entry in manifest.items()
        if name.startswith(prefix) and entry["kind"] == "graph"
    }
    assert folder.kind == "passes"
    assert {name for name in folder.names if name.endswith(".ir")} == {name for name in graphs if name.endswith(".ir")}
    wanted = [
        "_auto_monad_",
        "opt_pass_2_opt_a",
        "_validate_",
        "graph_kernel_cluster",
        "graph_kernel_splitter",
        "trace_code",
        "task_emit",
    ]
    places = [next(i for i, name in enumerate(folder.names) if part in name) for part in wanted]
    assert places == sorted(places)
    changed = [name for name in folder.names if changes(*folder.pair(name))]
    assert 4 < len(changed) < 10
    assert any("graph_kernel_cluster" in name for name in changed)


def test_an_op_that_moves_into_a_kernel_is_the_same_op():
    folder = load_folder(corpus("ir/2.0.0/tiny/dump"))
    before, after = folder.pair(next(name for name in folder.names if "graph_kernel_cluster" in name))
    ((mark, name),) = changes(before, after)
    kernel = next(function for function in after.functions if function.name == name)
    assert (mark, after[before.steps["Exp_1"].id].graph) == ("added", kernel.id)


@pytest.mark.parametrize(
    "pattern",
    ["2.0.0/transformer12_grad/*/0017_*", "2.10.0/adam/*/0023_*", "2.10.0/if_after_if/03_*", "1.0.0/recursion/0020_*"],
)
def test_a_pass_that_only_renumbered_shows_no_change(pattern):
    text = next(corpus("ir").glob(pattern)).read_text(encoding="utf-8")
    header, *blocks = re.sub(r"(@[^\s(),:\]]+)", r"\g<1>7", text).split("subgraph attr:")
    before, renumbered = (read(one, "g").module for one in (text, "subgraph attr:".join([header, *blocks[::-1]])))
    after = aligned(before, renumbered)
    assert changes(before, after) == []
    assert {key: node[:8] for key, node in after.nodes.items()} == {key: node[:8] for key, node in before.nodes.items()}


def test_small_edits_of_a_long_chain_of_equal_ops_stay_small():
    ops = ["Exp", "Neg"] * 1500
    edited = [*ops[:700], "Abs", *ops[700:2000], "Sin", *ops[2001:]]
    before = read(chain(*ops), "g").module
    assert changes(before, aligned(before, read(chain(*edited), "g").module)) == [
        ("added", "Abs_1"),
        ("added", "Sin_1"),
        ("changed", "Exp_351"),
        ("changed", "Neg_1001"),
        ("removed", "Exp_1001"),
    ]


def test_a_new_node_takes_no_name_of_the_stage_before():
    before = read(chain("Exp", "Neg"), "g").module
    after = aligned(before, read(chain("Abs", "Exp", "Exp", "Neg"), "g").module)
    assert sorted(after.steps) == ["Abs_1", "Exp_1", "Exp_2", "Neg_1"]
    assert {after.steps[name].id for name in ("Abs_1", "Exp_2")}.isdisjoint(before.nodes)


@pytest.mark.parametrize(
    "names",
    [
        ["0002_2_parse.ir", "0010_1_validate.IR", "0028_hwopt_graph_0.ir"],
        ["13_validate_0040.ir", "verbose/0001_cse_0090.ir", "trace_code_graph_9999", "02_emit_10000.ir", "final.ir"],
        ["a_0001.ir", "a_0001-Copy1.ir", "b_0002.ir", "b_0002 (1).ir", "c_0003.ir"],
        ["a/x_0001.ir", "a/verbose/y_0002.ir", "a/z_0003.ir", "b/x_0001.ir", "b/more/w_0004.ir"],
        ["x_0001.ir", "verbose/y_0002.ir", "z_0003.ir", "format0/z_0003.ir"],
        ["a/x_0001.ir", "a/z_0007.ir", "b/x_0002.ir", "b/z_0005.ir"],
        ["one/0_parse.ir", "one/1_cse.ir", "two/0_parse.ir", "two/1_cse.ir"],
        ["rank_2/a_0002.ir", "rank_10/a_0001.ir"],
        ["stage2_split_2_cse.ir", "stage2_split_10_cse.ir", "stage10_build_0_cse.ir"],
    ],
)
def test_files_are_ordered_and_the_others_skipped(names, tmp_path):
    root = tmp_path / "мои дампы"
    others = {
        "actor_set/0_0001.ir": "[Device tensor stores]",
        "a_0001.dot": chain("Exp"),
        ".ipynb_checkpoints/a_0001.ir": chain("Exp"),
    }
    for name, text in (dict.fromkeys(names, "\ufeff" + chain("Exp")) | others).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    assert list(load_folder(root).names) == names


def test_a_file_is_read_once_and_only_when_asked_for(tmp_path):
    (tmp_path / "a_0001.ir").write_text(chain("Exp"))
    (tmp_path / "b_0002.ir").write_text(chain("Exp")[:-1])
    folder = load_folder(tmp_path)
    assert folder[0] is folder["a_0001.ir"] is folder[-2]
    assert changes(*folder.pair(0)) == []
    with pytest.raises(gkviz.InputError, match=r"b_0002\.ir, line \d+: .* truncated"):
        folder.pair(1)
    for key in (2, "c.ir", 0.5):
        with pytest.raises(gkviz.InputError, match="has 2 graphs, and none is"):
            folder[key]


def test_the_dumps_that_gkviz_writes_open_as_a_folder(tmp_path):
    compilation = gkviz.compile(gkviz.sample("softmax"), dump=tmp_path)
    stages = [name.removeprefix("verbose_ir_files/").removesuffix(".ir") for name in load_folder(tmp_path).names]
    assert stages == [record.full_name for record in compilation.history]


def test_composite_files_open_as_a_list_of_kernels(tmp_path):
    shutil.copy(ROOT / "sample_graphs/stitch.json", tmp_path / "kernel_10.json")
    shutil.copy(ROOT / "sample_graphs/recompute.json", tmp_path / "kernel_9.INFO")
    (tmp_path / "settings.json").write_text("{}")
    folder = load_folder(tmp_path)
    assert (folder.kind, folder.names) == ("kernels", ("kernel_9.INFO", "kernel_10.json"))
    assert folder[1].inputs == gkviz.load(ROOT / "sample_graphs/stitch.json").inputs
    with pytest.raises(gkviz.InputError, match="no before and after"):
        folder.pair(1)


def test_what_is_not_a_folder_of_graphs_is_refused(tmp_path):
    (tmp_path / "notes.ir").write_text("Dear all,")
    for path, cause in (
        (tmp_path, "has no MindSpore graph"),
        (tmp_path / "gone", "No such"),
        (tmp_path / "notes.ir", "Not a directory"),
        (3, "takes a path"),
    ):
        with pytest.raises(gkviz.InputError, match=cause):
            load_folder(path)
    with pytest.raises(gkviz.InputError, match=r"open it with gkviz\.load_folder or gkviz\.explore"):
        gkviz.load(tmp_path)


def test_one_run_is_not_compared_with_another(tmp_path):
    for run, op in (("a", "Exp"), ("b", "Tanh")):
        (tmp_path / run).mkdir()
        for name in ("x_0001.ir", "y_0002.ir"):
            (tmp_path / run / name).write_text(chain(op))
    folder = load_folder(tmp_path)
    assert folder.runs == (("a/x_0001.ir", "a/y_0002.ir"), ("b/x_0001.ir", "b/y_0002.ir"))
    assert not any(changes(*folder.pair(index)) for index in range(4))
    assert gkviz.explore(tmp_path).compilation.program.name == "y_0002"
    (tmp_path / "b/z_0003.ir").write_text(chain("Tanh"))
    assert gkviz.explore(tmp_path).compilation.program.name == "z_0003"
