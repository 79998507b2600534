"""The editor, the verifier and the graph algorithms."""

import random

import pytest

import gkviz
from gkviz.ir import Editor, VerifyError
from gkviz.ir.contraction import Contraction
from gkviz.ir.dag import reachable
from gkviz.ir.history import replay
from gkviz.ir.wide import WIDE_EDGES
from gkviz.program import verify
from tests.graphs import dump
from tests.support import f32

TEXT = "m(x): a = Exp(x); b = @g(a); c = Neg(b); c\ng(y): d = Abs(y); d"


def test_a_decision_holds_its_changes_and_the_snapshot_is_untouched():
    module = dump(TEXT).module
    editor, call = Editor(module), module.steps["call_1"]
    editor.replace({call.id: call.inputs[1]})
    editor.record("test", [], "bypassed", "")
    removed = {change.before.name for change in editor.decisions[0].changes if change.after is None}
    assert removed == {"call_1", "g", "y", "Abs_1", "return"}
    assert set(editor.snapshot().steps) == {"Exp_1", "Neg_1"}
    assert module.steps["Neg_1"].inputs == (call.id,)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("Exp_1", lambda steps: {"inputs": (9999,)}, "Exp_1: it uses a node that does not exist"),
        ("Exp_1", lambda steps: {"inputs": (steps["Neg_1"].id,)}, "it depends on itself"),
        ("Neg_1", lambda steps: {"inputs": (steps["Abs_1"].id,)}, "Abs_1: it is used where its function, g, is not"),
        ("Neg_1", lambda steps: {"name": "Exp_1"}, "Exp_1: 2 nodes have this name"),
        ("Neg_1", lambda steps: {"type": f32(5)}, r"Neg_1: it gives float32\[4\], not the declared float32\[5\]"),
        ("call_1", lambda steps: {"type": f32(4, 1)}, "call_1: the result of g should be"),
    ],
)
def test_the_verifier_names_the_node_and_the_rule(name, change, message):
    module = dump(TEXT).module
    verify(module)
    editor = Editor(module)
    editor.update(module.steps[name].id, **change(module.steps))
    with pytest.raises(VerifyError, match=message):
        verify(editor.snapshot())


@pytest.mark.parametrize("rank_gap", [1, 2**20])  # with no gap, each group that moves pushes others along
@pytest.mark.parametrize("seed", range(20))
def test_contraction_agrees_with_a_plain_search(seed, rank_gap, monkeypatch):
    monkeypatch.setattr("gkviz.ir.contraction.RANK_GAP", rank_gap)
    rng = random.Random(seed)
    before = {key: set(rng.sample(range(key), min(key, rng.randint(0, 2)))) for key in range(30)}
    behind = {key: {other for other in before if key in before[other]} for key in before}
    contraction = Contraction(before)
    for _ in range(12):
        a, b = rng.sample(range(30), 2)
        contraction.merge(a, b)
        behind[a].add(b)
        behind[b].add(a)
        reach = {key: reachable([key], behind.get) for key in before}
        for start in before:
            for end in reach[start]:
                assert (contraction.group(start) == contraction.group(end)) == (start in reach[end])
                on_paths = {contraction.group(key) for key in reach[start] if end in reach[key]}
                expected = on_paths - {contraction.group(start), contraction.group(end)}
                assert sorted(contraction.between(start, end)) == sorted(expected)
                assert contraction.has_detour(end, start) == bool(expected)
        position = {group: index for index, group in enumerate(contraction.order())}
        assert all(position[group] < position[other] for group in position for other in contraction.successors(group))


@pytest.mark.parametrize("seed", range(10))
def test_a_wide_node_is_edited_and_replayed_as_a_narrow_one_is(seed, monkeypatch):
    width = 2 * WIDE_EDGES
    module = gkviz.trace(lambda x: tuple(x + float(i) for i in range(width)), f32(4)).module
    wide = module.output(module.entry).id

    def states():
        rng, editor = random.Random(seed), Editor(module)
        for _ in range(40):
            for _ in range(rng.randint(1, 3)):
                a, b = rng.sample([node_id for node_id in module[wide].inputs if node_id in editor], 2)
                match rng.randrange(5):
                    case 0:
                        editor.replace({a: b})
                    case 1:
                        editor.rewire(wide, {a: b, b: a})
                    case 2:
                        editor.add_after(wide, [a, b])
                    case 3:
                        editor.relink(wide, inputs={a: b})
                    case 4:
                        editor.update(wide, attrs={"last": a})
            editor.record("test", [], "changed", "")
        nodes = editor.snapshot().nodes
        replays = [replay(module, editor.decisions[:step]).nodes for step in range(41)]
        assert replays[-1] == nodes
        return replays, {node_id: (editor.user_ids(node_id), editor.waiter_ids(node_id)) for node_id in nodes}

    as_wide = states()
    monkeypatch.setattr("gkviz.ir.wide.WIDE_EDGES", 10 * width)
    assert states() == as_wide
