"""No pass and no plan changes an answer."""

import numpy as np
import pytest

import gkviz
from tests.random_programs import random_function, random_plan
from tests.support import copies, in_one_area


def assert_agrees_with_numpy(run, function, inputs):
    mine, theirs = copies(inputs), copies(inputs)
    for actual, expected in zip((*run(mine), *mine.values()), (*function(**theirs), *theirs.values()), strict=True):
        np.testing.assert_allclose(actual, np.asarray(expected), rtol=1e-9, atol=1e-9, strict=True)


@pytest.mark.parametrize("seed", range(150))
def test_each_pass_and_any_plan_keep_the_result(seed):
    function, inputs = random_function(seed)
    planned = gkviz.compile(gkviz.trace(function, **inputs), "mindspore", verify=True)
    edited = planned.with_plan(random_plan(planned, seed))
    modules = [planned.program.module, *(record.after for record in planned.history + edited.history[-2:])]
    for module in dict.fromkeys(modules):
        assert_agrees_with_numpy(lambda given, m=module: gkviz.evaluate(gkviz.Program(m, ""), given), function, inputs)
    for compilation in (planned, edited):
        assert_agrees_with_numpy(lambda given, c=compilation: c.run(given, "cpu"), function, inputs)


@pytest.mark.parametrize("seed", range(1000, 1030))
def test_any_ops_run_as_one_area(seed, device):
    function, inputs = random_function(seed, depth=0)
    compilation = in_one_area(gkviz.trace(function, **inputs))
    assert_agrees_with_numpy(lambda given: compilation.run(given, device), function, inputs)


@pytest.mark.parametrize("seed", range(20))
def test_replaying_the_decisions_rebuilds_each_pass(seed):
    function, inputs = random_function(seed)
    for record in gkviz.compile(gkviz.trace(function, **inputs)).history:
        replayed = record.state(len(record.decisions))
        assert replayed.nodes.keys() == record.after.nodes.keys()
        assert all(node is record.after[key] for key, node in replayed.nodes.items())
