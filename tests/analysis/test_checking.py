"""What a check does again, what it does not, and stopping one."""

import dataclasses
import gc
import weakref

import numpy as np
import pytest

import gkviz
from gkviz.ops import OPS
from gkviz.reference import Match, Outcome, OutputMatch
from gkviz.reference.lockstep import Lockstep
from gkviz.runtime import timing
from gkviz.ui import timing_tab
from tests.support import f32


def network(x, w):
    for _ in range(8):
        x = np.tanh(np.exp(x @ w / 8) - 2)
    return x


@pytest.fixture
def unfused():
    return gkviz.compile(gkviz.trace(network, f32(8, 32), f32(32, 32)), "unfused")


@pytest.fixture
def referenced(monkeypatch):
    """The name of each op that a reference run computes."""
    names, apply = [], Lockstep.apply
    monkeypatch.setattr(Lockstep, "apply", lambda self, node, x: names.append(node.name) or apply(self, node, x))
    return names


def break_exp(monkeypatch):
    """In the kernels that are compiled from now on."""
    exp = OPS["Exp"]
    monkeypatch.setitem(OPS, "Exp", exp)  # put back afterwards
    monkeypatch.setattr("gkviz.ops.table._SPELLINGS", {})
    dataclasses.replace(exp, formula=lambda x: exp.formula(x * 1.01))


def test_after_an_edit_only_the_changed_kernel_is_checked(unfused, referenced, device):
    assert gkviz.check(unfused, device=device).checked == "all outputs"
    edited = unfused
    for ops in (("Exp_3", "Sub_3"), ("Exp_6", "Sub_6")):
        referenced.clear()
        edited = edited.merge(*ops)
        verdict = gkviz.check(edited, device=device)
        assert (bool(verdict), verdict.checked, set(referenced)) == (True, "1 changed kernel", set(ops))
        assert set(edited.kernels.set_index("name").ops[verdict.changed[0]]) == set(ops)
        assert 0 < verdict.error < 1e-6
        assert "Checked 1 changed kernel" in repr(verdict)


def test_a_fault_in_a_changed_kernel_is_caught(monkeypatch):
    # At sizes of its own, so that it shares no compiled code with another test.
    unfused = gkviz.compile(gkviz.trace(network, f32(7, 33), f32(33, 33)), "unfused")
    assert gkviz.check(unfused, device="cpu")
    break_exp(monkeypatch)
    verdict = gkviz.check(unfused.merge("Exp_3", "Sub_3"), device="cpu")
    assert (verdict.outcome, verdict.op, verdict.checked) == ("wrong", "Exp_3", "all outputs")


def test_plans_share_one_reference(unfused, referenced):
    gkviz.check(unfused, device="cpu")
    referenced.clear()
    table = gkviz.compare({"unfused": unfused, "traffic": unfused.with_planner("traffic")}, device="cpu")
    assert (table.outcome.tolist(), table.checked.tolist(), referenced) == (["right"] * 2, ["all outputs"] * 2, [])


def test_large_changed_kernels_are_judged_by_the_outputs_with_no_new_reference_run(unfused, referenced, monkeypatch):
    monkeypatch.setattr("gkviz.analysis.checking.MAX_CHANGED_ELEMENTS", 8 * 32)
    gkviz.check(unfused)
    referenced.clear()
    verdict = gkviz.check(unfused.merge("Exp_3", "Sub_3"))
    assert (bool(verdict), verdict.checked, referenced) == (True, "all outputs", [])


def test_another_device_or_other_passes_vouch_for_nothing(unfused):
    assert gkviz.check(unfused, device="cpu", threads=1)
    assert gkviz.check(unfused.merge("Exp_3", "Sub_3"), device="cpu", threads=2).checked == "all outputs"
    other = gkviz.compile(unfused.program, "unfused").merge("Exp_3", "Sub_3")
    assert gkviz.check(other, device="cpu", threads=1).checked == "all outputs"


def test_a_program_that_writes_into_an_input_is_checked_whole():
    def step(x, w):
        x += network(x, w)

    compilation = gkviz.compile(gkviz.trace(step, f32(8, 32), f32(32, 32)), "unfused")
    assert gkviz.check(compilation)
    assert [output.name for output in gkviz.check(compilation.merge("Exp_3", "Sub_3")).outputs] == ["the input x"]


def test_the_reference_is_made_again_only_when_the_inputs_change(unfused, referenced):
    inputs = unfused.program.random_inputs()
    assert gkviz.check(unfused, inputs)
    referenced.clear()
    assert gkviz.check(unfused, {name: x.copy() for name, x in inputs.items()})
    assert not referenced
    inputs["x"][0, 0] += 1
    assert gkviz.check(unfused, inputs)
    assert referenced


def test_a_reference_does_not_keep_its_program_alive():
    program = gkviz.trace(network, f32(8, 32), f32(32, 32))
    assert gkviz.check(gkviz.compile(program))
    alive = weakref.ref(program)
    del program
    gc.collect()
    assert alive() is None


class Stop(Exception):
    pass


def stopping_after(calls):
    remaining = iter(range(calls))

    def progress(*_):
        if next(remaining, None) is None:
            raise Stop

    return progress


def test_a_check_of_an_endless_loop_can_be_stopped():
    endless = gkviz.compile(gkviz.trace(lambda x: gkviz.while_loop(lambda x: x.max() < 2, np.tanh, x / 99), f32(4)))
    with pytest.raises(Stop):
        gkviz.check(endless, progress=stopping_after(100))
    with pytest.raises(Stop):
        gkviz.compare({"endless": endless}, progress=stopping_after(100))
    with pytest.raises(Stop):
        timing_tab.measure(gkviz.explore(endless).subject, "cpu", "warm", stopping_after(100))


def test_a_stopped_check_leaves_nothing_behind(unfused, referenced):
    with pytest.raises(Stop):
        gkviz.check(unfused, progress=stopping_after(5))
    assert len(referenced) == 6
    assert gkviz.check(unfused)


@pytest.mark.parametrize(
    ("first", "others", "verdict"),
    [
        ("right right", "right right", "faster"),
        ("right undecided", "right undecided", "faster"),
        ("right undecided", "undecided right", "undecided"),
        ("undecided undecided", "undecided wrong", "wrong"),
    ],
)
def test_tune_keeps_no_trial_that_is_wrong_or_less_decided(unfused, monkeypatch, first, others, verdict):
    def judged(self, compilation, *_):
        outcomes = (first if compilation is unfused else others).split()
        outputs = tuple(OutputMatch("", Outcome(outcome), 0, 1, 1, "why") for outcome in outcomes)
        return gkviz.analysis.checking.Verdict(Match(outputs))

    monkeypatch.setattr("gkviz.analysis.checking.Checker.whole", judged)
    monkeypatch.setattr(timing.Timing, "against", lambda *_: "faster")
    monkeypatch.setattr("gkviz.analysis.tuning._neighbours", lambda c, _: iter([("trial", c.with_planner("traffic"))]))
    trial = gkviz.tune(unfused, budget=600, cache="warm").trials.iloc[1]
    assert (trial.verdict, trial.kept) == (verdict, verdict == "faster")
