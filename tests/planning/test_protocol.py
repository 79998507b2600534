"""The cost-model protocol, in both directions."""

import json

import pytest

import gkviz
from gkviz.planning.simple import Unfused
from tests.graphs import dump
from tests.support import ROOT, assert_runs_right, corpus, corpus_files, f32

DIAMOND = "m(x): a = Exp(x); b = Neg(a); c = Add(a, b); c"


def made(entry):
    return entry["output_desc"][0]["tensor_name"]


def flags(stitch, recompute):
    return json.dumps({"enable_stitch_fusion": stitch, "enable_recompute_fusion": recompute})


@pytest.mark.parametrize("name", [name for name in corpus_files("split/*/*.json") if "random_2000" not in name])
def test_the_answer_is_the_expected_one(name):
    text = corpus(name).read_text()
    expected = json.loads(corpus(name).with_suffix(".expected.json").read_text())["both"]
    answer, kernel = json.loads(gkviz.split_with_json(text, flags(True, True))), json.loads(text)
    graphs, entries = answer["graph_desc"], {made(entry): entry for entry in kernel["op_desc"]}

    def reads_a_store(entry):
        read = (tensor.get("tensor_name") for group in entries[made(entry)]["input_desc"] for tensor in group)
        return any(entries.get(name, {}).get("name") == "InplaceAssign" for name in read)

    assert answer["multi_graph"] == (len(graphs) > 1)
    for index, graph in enumerate(graphs):
        assert graph["op"] == f"{kernel['op']}_{index}"
        assert all(
            entry == entries[made(entry)]
            for entry in graph["op_desc"]
            if entry["name"] != "InplaceAssign" and not reads_a_store(entry)
        )
        known = {tensor["tensor_name"] for (tensor,) in graph["input_desc"]} | set(map(made, graph["op_desc"]))
        read = [tensor for entry in graph["op_desc"] for group in entry["input_desc"] for tensor in group]
        assert {tensor["tensor_name"] for tensor in read if "value" not in tensor} <= known
    if "areas" in expected and "defects" not in expected:
        assert [
            (
                list(map(made, g["op_desc"])),
                mode,
                g.get("buffer_stitch", {}).get("stitch_op", []),
                set(g.get("recompute_ops", ())),
            )
            for g, mode in zip(graphs, answer["graph_mode"], strict=True)
        ] == [(area["ops"], area["mode"], area["stitch_ops"], set(area["recompute_ops"])) for area in expected["areas"]]


def test_an_area_lists_what_it_reads_and_what_leaves_it():
    answer = json.loads(gkviz.split_with_json(corpus("split/generated/softmax_fwd_64x128.json").read_text(), "{}"))
    middle = answer["graph_desc"][1]
    assert [tensor["tensor_name"] for (tensor,) in middle["input_desc"]] == ["input_0", "output_0_0"]
    assert middle["output_desc"] == [
        {"data_type": "float32", "shape": [64, 128], "tensor_name": "output_0_2"},
        {"data_type": "float32", "shape": [64, 1], "tensor_name": "output_0_3"},
    ]


def test_an_inplace_assign_with_nothing_to_carry_it_is_a_fake_output():
    (graph,) = json.loads(gkviz.split_with_json(corpus("split/generated/adam_inplace_1024x1024.json").read_text()))[
        "graph_desc"
    ]
    stores = [entry for entry in graph["op_desc"] if entry["name"] == "InplaceAssign"]
    assert [entry["attr"] for entry in stores] == [{"name": "fake_output", "value": True}] * 3
    assert all(entry["input_desc"][2][0]["tensor_name"] == entry["input_desc"][1][0]["tensor_name"] for entry in stores)


@pytest.mark.parametrize("arguments", [("", "{}"), ("{}", "{}"), ('{"op_desc": []}', "[")])
def test_bad_arguments(arguments):
    with pytest.raises(gkviz.InputError):
        gkviz.split_with_json(*arguments)


@pytest.mark.parametrize("name", ["attention", "adam", "recompute", "stitch", "basic_areas", "layernorm"])
def test_the_protocol_carries_a_plan_there_and_back(name):
    program = gkviz.sample(name)
    direct, through = (gkviz.compile(program, planner, stitch=True) for planner in ("mindspore", gkviz.split_with_json))
    assert set(through.plan.areas) == set(direct.plan.areas)


def test_a_function_gets_the_three_flags_and_the_clusters_last_first():
    asked = []

    def model(kernel_json, flags_json):
        asked.append((json.loads(kernel_json)["op"], json.loads(flags_json)))

    with pytest.warns(gkviz.PlannerWarning, match="It failed on 1 other cluster too"):
        gkviz.compile(dump("m(x): a = Exp(x); b = Unknown(a); c = Neg(b); c"), model, stitch=True, recompute=False)
    expected = {"enable_stitch_fusion": True, "enable_recompute_fusion": False, "dump_as_text": False}
    assert asked == [("Neg_fusion", expected), ("Exp_fusion", expected)]


def answering(*areas, modes=None, **changes):
    def model(kernel_json, flags_json):
        entries = json.loads(kernel_json)["op_desc"]
        graphs = [{"op_desc": [entries[i] | changes for i in area]} for area in areas]
        return json.dumps({"graph_desc": graphs, "graph_mode": modes or ["composite"] * len(areas)})

    return model


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (lambda kernel, flags: 1 / 0, "it raised ZeroDivisionError"),
        (lambda kernel, flags: None, "it is None"),
        (lambda kernel, flags: "", "not a JSON text"),
        (lambda kernel, flags: "{oops", "malformed"),
        (lambda kernel, flags: "{}", "it has no 'graph_desc'"),
        (answering([0], [1, 2], modes=["composite"]), "2 graphs and 1 modes"),
        (answering([0], [1, 2], modes=["fast", "fast"]), "not 'fast'"),
        (answering([0, 1, 2], []), "an area with no ops"),
        (answering([0], [1]), "no area for Add_1"),
        (answering([0, 1], [1, 2]), "more than once"),
        (answering([0], [1, 2], ptr_address="0x99"), "no op has the ptr_address 0x99"),
        (answering([0, 2], [1]), "cycle: Add_1 needs Neg_1; Neg_1 needs Exp_1"),
    ],
)
def test_a_failing_planner_leaves_the_kernel_whole(model, reason):
    with pytest.warns(gkviz.PlannerWarning, match=reason):
        compilation = gkviz.compile(dump(DIAMOND), model, verify=True)
    assert list(compilation.kernels.name) == ["Exp_Neg_Add_fusion"]
    assert reason in compilation.split.decisions[0].sentence
    assert_runs_right(compilation, "cpu")


def test_a_saved_answer_is_a_plan_with_its_stitch_marks(device):
    compilation = gkviz.compile(gkviz.sample("saved_answer"), verify=True)
    edited = compilation.with_plan(compilation.plan_from_answer(ROOT / "sample_graphs/small_layernorm.stitched.json"))
    marks = {name: node.attrs["stitch"] for name, node in edited.module.steps.items() if "stitch" in node.attrs}
    assert marks == {"output_0_0": "common", "output_0_4": "atomic"}
    assert [f.attrs["node_name"] for f in edited.module.functions[1:]] == [f"layernorm_fwd_64x128_{i}" for i in (0, 1)]
    assert_runs_right(edited, device)
    with pytest.raises(gkviz.PlanError, match="cycle"):
        compilation.plan_from_answer(ROOT / "sample_graphs/small_layernorm.cyclic.json")
    with pytest.raises(gkviz.PlanError, match="which the program does not have"):
        gkviz.compile(dump(DIAMOND)).plan_from_answer(ROOT / "sample_graphs/small_layernorm.stitched.json")


def test_the_area_graph():
    plan = gkviz.Plan(map(gkviz.Area, [["Add_1"], ["Exp_1", "Neg_1"]]))
    table = gkviz.compile(dump(DIAMOND)).with_plan(plan).areas
    assert list(table.index) == [1, 0]
    assert table[["inputs", "spies", "outputs", "needs"]].values.tolist() == [
        [("x",), (), ("Exp_1", "Neg_1"), ()],
        [("Exp_1", "Neg_1"), ("Add_1",), ("Add_1",), (1,)],
    ]


def test_dump_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gkviz.compile(gkviz.trace(lambda x: x - x.max(), f32(4)), "mindspore", dump_as_text=True)
    text = (tmp_path / "graph_kernel_dump/graph_kernel_split_mode.txt").read_text()
    assert "  area 1, composite\n    Sub_1 = Sub(x, ReduceMax_1) : float32[4]" in text


@pytest.mark.parametrize(
    ("propose", "reason"),
    [
        (lambda graph: graph.opps, r"AttributeError: .* 'opps' \(test_protocol.py, line \d+\)"),
        (lambda graph: None, "must return a Proposal of a Plan and its decisions, not None"),
        (lambda graph: Unfused().propose(graph).plan, "must return a Proposal"),
        (lambda graph: (Unfused().propose(graph).plan, ["because"]), "must be a Decision, not 'because'"),
        (lambda graph: (gkviz.Plan([gkviz.Area(["Exp_1"])]), ()), "no area for"),
    ],
)
def test_a_failing_planner_object_is_reported_and_leaves_every_kernel_whole(propose, reason):
    planner = type("Broken", (), {"name": "broken", "propose": staticmethod(propose)})()
    with pytest.warns(gkviz.PlannerWarning, match=reason) as caught:
        compilation = gkviz.compile(dump(DIAMOND), planner)
    assert [warning.filename for warning in caught] == [__file__]
    assert list(compilation.kernels.name) == ["Exp_Neg_Add_fusion"]
    (failure,) = compilation.failures
    assert failure.sentence in repr(compilation)
    assert gkviz.explore(compilation)._overview["failure"] == failure.sentence
    assert not gkviz.explore(compilation.with_planner("traffic"))._overview["failure"]


def test_the_result_of_an_inplace_assign_is_its_third_operand():
    def tensor(name):
        return {"tensor_name": name, "shape": [4], "data_type": "float32", "format": "DefaultFormat"}

    ops = [("Exp", "x", "a"), ("Neg", "a", "b"), ("InplaceAssign", "wab", "s")]
    kernel = {
        "input_desc": [[tensor("x")], [tensor("w")]],
        "op_desc": [
            {"name": op, "input_desc": [[tensor(x)] for x in xs], "output_desc": [tensor(y)]} for op, xs, y in ops
        ],
        "output_desc": [tensor("s")],
    }
    (graph,) = json.loads(gkviz.split_with_json(json.dumps(kernel)))["graph_desc"]
    assert [output["tensor_name"] for output in graph["output_desc"]] == ["a", "b", "s"]
    assert (graph["op_desc"][2]["input_desc"][2][0]["tensor_name"], graph["op_desc"][2]["attr"]["value"]) == (
        "b",
        False,
    )
