"""Decisions are data, and their sentences are rendered from it."""

import pickle
import warnings

import numpy as np
import pytest

import gkviz
from gkviz.compilation.usual import usual_options
from gkviz.frontends.samples import index
from gkviz.ir import Decision, wording
from gkviz.planning.regroup import replayed
from tests.support import f32, softmax


@wording
def too_many_readers(*, op, readers):
    return f"{op} has {readers} readers."


@pytest.fixture(scope="module")
def rules():
    return gkviz.compile(gkviz.trace(softmax, f32(64, 1024)), "mindspore")


def test_a_decision_is_made_from_fields_or_from_a_sentence():
    made = Decision("mine", ("Exp_1",), "refused", too_many_readers(op="Exp_1", readers=2))
    assert (made.kind, made.fields) == ("too_many_readers", {"op": "Exp_1", "readers": 2})
    written = Decision("mine", ("Exp_1",), "refused", sentence="Exp_1 has 2 readers.")
    assert (written.kind, written.sentence) == ("free_text", made.sentence)
    assert len({made, written, *pickle.loads(pickle.dumps([made, written]))}) == 2


@pytest.mark.parametrize("name", list(index()))
def test_each_decision_of_the_default_passes_has_a_kind_and_a_sentence(name):
    program = gkviz.sample(name)
    with warnings.catch_warnings(action="ignore", category=gkviz.PlannerWarning):
        table = gkviz.compile(program, **usual_options(program)).decisions
    assert "free_text" not in set(table.kind)
    assert table.sentence.str.endswith(".").all()


def test_a_refusal_holds_its_reason_as_data(rules):
    *_, refusal = rules.split.decisions
    assert (refusal.kind, refusal.fields["producer"]) == ("merge_refused", "Exp_1")
    assert refusal.fields["reason"].fields["rule"] == "rule 11, reduce epilogue"


def test_an_edit_holds_its_description_and_its_costs(rules):
    merged = rules.merge("ReduceMax_1", "Exp_1")
    fields = merged.edits[-1].fields
    assert str(fields["description"]) == "Merged the areas of ReduceMax_1 and Exp_1"
    assert fields["before"].nbytes - fields["after"].nbytes == rules.cost.nbytes - merged.cost.nbytes


def test_an_edit_that_changes_nothing_can_be_replayed(rules):
    same = rules.merge("Sub_1", "Exp_1")
    assert same.edits[-1].kind == "plan_unchanged"
    assert replayed(same.plan.home, same.split.decisions) == replayed(rules.plan.home, rules.split.decisions)


def test_a_copy_of_a_numbered_op_keeps_its_stitch():
    row_sum = gkviz.function(lambda x: x.sum(1, keepdims=True))
    program = gkviz.trace(lambda x, y: (x / row_sum(x), row_sum(np.exp(y))), f32(8, 64), f32(8, 64))
    edited = gkviz.compile(program, "unfused").recompute("ReduceSum_1.1", "RealDiv_1")
    area = gkviz.Area(["RealDiv_1"], stitch=["ReduceSum_1.1"], recomputed=["ReduceSum_1.1"])
    plan = gkviz.Plan([area, *(other for other in edited.plan.areas if "RealDiv_1" not in other.ops)])
    (kernel,) = (info for info in edited.with_plan(plan).launched if len(info.ops) == 2)
    assert [op.attrs.get("stitch") for op in kernel.ops] == ["common", None]


def test_a_planner_is_not_told_by_its_name(rules):
    class Imposter:
        name = "recorded"

        def propose(self, graph):
            return rules.plan, ()

    assert rules.with_planner(Imposter()).why_not("ReduceMax_1", "Sub_1").reason.endswith("no reason for it.")
