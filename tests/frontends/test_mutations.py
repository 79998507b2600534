"""Whatever is changed in a file, reading, compiling and running it either work or give an InputError."""

import json
import random
import re

import pytest

import gkviz
from tests.frontends import test_dialects as dialects
from tests.ops import test_mindspore_ops as ops
from tests.support import ROOT

TOKEN = re.compile(r"-?\d+|[%@]?\w+|[^\w\s]")
NUMBER = re.compile(r"(?<![\w%])-?\d+\b")
NUMBERS = [
    "0",
    "1",
    "2",
    "3",
    "7",
    "-1",
    "-2",
    "-9",
    "0.5",
    "1e30",
    "nan",
    "10000000000000",
    "None",
    "()",
    "(1, 2)",
    '"a"',
]
VALUES = [
    None,
    True,
    0,
    1,
    -1,
    3,
    0.5,
    10**13,
    1e30,
    "",
    "x",
    "int8",
    "bool",
    "Assign",
    [],
    [0],
    [-1],
    [2, 2],
    [[]],
    {},
    [{}],
]


def mutated_dump(text, generator):
    lines = text.split("\n")
    way = generator.randrange(6)
    if way < 2:
        lines.insert(generator.randrange(len(lines)), "" if way else generator.choice(lines))
        del lines[generator.randrange(len(lines))]
        return "\n".join(lines)
    tokens = list((TOKEN if way < 4 else NUMBER).finditer(text))
    victim = generator.choice(tokens)
    filler = generator.choice(["", generator.choice(tokens)[0]]) if way < 4 else generator.choice(NUMBERS)
    return text[: victim.start()] + filler + text[victim.end() :]


def mutated_json(text, generator):
    """It stays valid JSON, and so gets past the parser."""
    containers = [kernel := json.loads(text)]
    for container in containers:
        children = container.values() if isinstance(container, dict) else container
        containers += (child for child in children if child and isinstance(child, dict | list))
    container = generator.choice(containers)
    key = generator.choice(list(container) if isinstance(container, dict) else range(len(container)))
    if generator.randrange(4):
        container[key] = generator.choice([*VALUES, json.loads(json.dumps(generator.choice(containers)))])
    else:
        del container[key]
    return json.dumps(kernel)


def sample(name):
    return (ROOT / "sample_graphs" / name).read_text(encoding="utf-8")


STATEMENTS = [*ops.FORWARD, *ops.GRADIENTS, *ops.UPDATES]
FAMILIES = {
    "dialects": (
        mutated_dump,
        [dialects.FIRST, dialects.LITE, sample("redundant_outputs.ir"), sample("nested_calls.ir")],
    ),
    "operators": (
        mutated_dump,
        [ops.one_op_text(text, ops.EXTRA | {"dy": ops.d, "out": ops.y})[0] for text in STATEMENTS],
    ),
    "json": (mutated_json, [sample("scatter_cycle.json"), *(text for text, _ in dialects.VARIATIONS.values())]),
}


def runs(text, path):
    """Whether the program runs. It may be refused at any step, but only with an InputError."""
    path.write_text(text, encoding="utf-8")
    try:
        program = gkviz.load(path)
        compilations = [gkviz.compile(program, planner) for planner in ("traffic", "recorded")]
        gkviz.evaluate(program, program.random_inputs())
        compilations[0].run(program.random_inputs(), "cpu")
    except gkviz.InputError:
        return False
    return True


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.corpus) for seed in range(1, 10))])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_mutant_runs_or_is_refused(family, seed, tmp_path):
    generator, (mutate, texts) = random.Random(seed), FAMILIES[family]
    survivors = sum(runs(mutate(generator.choice(texts), generator), tmp_path / "mutant") for _ in range(400))
    assert 20 < survivors < 380
