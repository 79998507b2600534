"""The editor, the verifier and the graph algorithms."""

import random

import pytest

from gkviz.ir import Editor, VerifyError
from gkviz.ir.dag import Contraction, reachable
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


@pytest.mark.parametrize("seed", range(20))
def test_contraction_agrees_with_a_plain_search(seed):
    rng = random.Random(seed)
    before = {key: set(rng.sample(range(key), min(key, rng.randint(0, 2)))) for key in range(30)}
    behind = {key: {other for other in before if key in before[other]} for key in before}
    contraction = Contraction(before)
    for _ in range(12):
        a, b = rng.sample(range(30), 2)
        contraction.merge(a, b)
        behind[a].add(b)
        behind[b].add(a)
        for start in before:
            assert {end for end in before if contraction.reaches([start], end)} == reachable([start], behind.get)
