"""A plan of file format 1 applies to the function that it was made for, and to no other."""

import dataclasses

import numpy as np
import pytest

import gkviz
from tests.planning import released_functions as released
from tests.planning.released_functions import traced
from tests.support import ROOT, assert_close, copies


def stored(name, planner="traffic"):
    return gkviz.load_plan(ROOT / "tests" / "stored" / "plans-1" / f"{name}.{planner}.json")


@pytest.mark.parametrize("planner", ["traffic", "mindspore"])
@pytest.mark.parametrize("function", released.FUNCTIONS)
def test_a_released_plan_applies_to_the_function_traced_anew(function, planner):
    program, plan = traced(function), stored(function.__name__, planner)
    compilation = gkviz.compile(program, "unfused").with_plan(plan)
    assert compilation.plan.made_for != plan.made_for
    assert gkviz.compile(program, plan).plan == compilation.plan

    inputs = program.random_inputs()
    expected = function(**copies(inputs))
    for one, other in zip(compilation.run(inputs), expected if type(expected) is tuple else [expected], strict=True):
        assert_close(one, other)


@pytest.mark.parametrize("function", [released.masked, released.counter, released.root, released.traced_exponent])
def test_the_kernels_stay_as_they_were(function):
    plan = stored(function.__name__)
    compilation = gkviz.compile(traced(function), plan)
    assert len(compilation.plan.areas) == len(plan.areas) < len(plan.made_for)


def test_only_the_checked_number_leaves_its_kernel():
    plan = gkviz.compile(traced(released.checked_counter), stored("checked_counter")).plan
    assert {"Mul_1", "Sub_1"} <= set(plan.area_of("Add_2").ops)


def test_launch_settings_are_carried_over():
    plan = stored("root")
    tuned = dataclasses.replace(plan, areas=[dataclasses.replace(area, unroll=2) for area in plan.areas])
    assert gkviz.compile(traced(released.root), tuned).plan.area_of("Sqrt_1").unroll == 2


@pytest.mark.parametrize(
    ("function", "rows"),
    [
        (released.root, 5),
        (lambda x, i: np.power(abs(x), 0.25) + x**3 + np.sqrt(abs(x)), 4),
        (lambda x, i: np.power(abs(x), 0.5) + x**4 + np.sqrt(abs(x)), 4),
        (lambda x, i: np.power(abs(x), 0.5) + x**3, 4),
        (lambda x, i: -released.root(x, i), 4),
        (lambda x, i: released.root(x, i).astype("float64"), 4),
        (lambda x, i: released.root(x, i).reshape(6, 4), 4),
    ],
)
def test_another_program_is_refused(function, rows):
    with pytest.raises(gkviz.PlanError, match="made for another program"):
        gkviz.compile(traced(function, rows)).with_plan(stored("root"))


def test_a_plan_of_the_present_format_must_match_exactly(tmp_path):
    gkviz.compile(traced(lambda x, i: x * x)).plan.save(tmp_path / "plan.json")
    with pytest.raises(gkviz.PlanError, match="made for another program"):
        gkviz.compile(traced(lambda x, i: x * x + 0.0)).with_plan(gkviz.load_plan(tmp_path / "plan.json"))


def test_a_released_plan_still_applies_after_it_is_saved_again(tmp_path):
    stored("root").save(tmp_path / "plan.json")
    assert len(gkviz.compile(traced(released.root), gkviz.load_plan(tmp_path / "plan.json")).plan.areas) == 1
