"""An exported page takes work in proportion to its graph. Work is counted in calls, which no clock can disturb."""

import cProfile
import json
import pstats
import random
import re

import pytest

import gkviz
from gkviz.draw.line_diff import unified_diff
from gkviz.ui import page, views


def calls_made(function, *arguments):
    with cProfile.Profile() as profile:
        function(*arguments)
    return pstats.Stats(profile).total_calls


def explore_chain(length):
    def chain(x):
        for _ in range(length):
            x = -x
        return x

    return gkviz.explore(gkviz.trace(chain, gkviz.TensorType((8,))), planner="unfused")


@pytest.mark.parametrize("tab", ["split", "kernels"])
def test_a_view_takes_no_more_work_in_a_larger_graph(tab):
    def calls_for_one_view(length):
        arguments = (explore_chain(length).subject, tab, 0, {"around": "Neg_200"})
        views.view(*arguments)  # which indexes the graph, once for all views
        return calls_made(views.view, *arguments)

    assert calls_for_one_view(1600) < 1.05 * calls_for_one_view(400)


def test_a_diff_with_changes_everywhere_takes_linear_work():
    def calls_for_diff(length):
        old = [f"line {number}" for number in range(length)]
        new = [line if number % 3 else f"changed {line}" for number, line in enumerate(old)]
        return calls_made(list, unified_diff(old, new, context=3))

    assert calls_for_diff(2400) < 4.5 * calls_for_diff(600)


@pytest.mark.parametrize("seed", range(20))
def test_a_diff_holds_both_texts(seed):
    generator = random.Random(seed)
    old = [str(generator.randrange(40)) for _ in range(30)]
    new = [str(generator.randrange(40)) for _ in range(30)]
    diff = list(unified_diff(old, new, context=100))
    assert [line[1:] for line in diff if line[0] != "+"] == old
    assert [line[1:] for line in diff if line[0] != "-"] == new


def test_a_diff_shows_only_the_lines_around_each_change():
    diff = unified_diff(list("abcdefghi"), list("aXcdefgiY"), context=1)
    assert list(diff) == [" a", "-b", "+X", " c", "@@ -7,3 +7,3 @@", " g", "-h", " i", "+Y"]


def exported_page(explorer, path):
    """The planners in the page's menu, and its replies by question."""
    explorer.export(path)
    scripts = dict(re.findall(r'<script [^>]*id="(\w+)">(.*?)</script>', path.read_text(encoding="utf-8"), re.DOTALL))
    replies = [json.loads(line) for line in scripts["answers"].splitlines()]
    return json.loads(scripts["state"])["_overview"]["planners"], {str(question): reply for question, reply in replies}


def test_a_page_leaves_out_other_plans_and_late_inlining_steps_only_past_its_limits(tmp_path, monkeypatch):
    explorer = gkviz.explore("layernorm")
    third_step = str(["view", "inlining", 2, {}])
    planners, replies = exported_page(explorer, tmp_path / "whole.html")
    assert "traffic" in planners
    assert replies[str(["beside", "traffic"])]["answer"]["cost"].startswith("1 kernel")
    assert "answer" in replies[third_step]

    op_count = len(explorer.plan.home)
    monkeypatch.setattr(page, "MAX_OPS_WITH_OTHER_PLANS", op_count - 1)
    monkeypatch.setattr(page, "MAX_INLINING_WORK", 2 * op_count)
    planners, replies = exported_page(explorer, tmp_path / "limited.html")
    assert planners == []
    assert str(["beside", "traffic"]) not in replies
    assert "answer" in replies[str(["view", "inlining", 1, {}])]
    assert replies[third_step] == {"error": "this page holds only the first 2 steps of this tab"}
