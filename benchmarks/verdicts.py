"""Plants faults in true results, and counts the verdicts. Run as `python benchmarks/verdicts.py CORPUS [GROUP ...]`."""

import itertools
import json
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import huggingface_hub
import numpy as np

import gkviz
from gkviz.analysis.checking import own_copy
from gkviz.ir.types import FLOATS
from gkviz.ops.host import muted
from gkviz.reference import Reference
from gkviz.reference.evidence import distance
from gkviz.reference.variations import spacings

MINILM = ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
PLANNERS = ("traffic", "mindspore", "unfused")
SCALES = {"float64": 1.005, "float32": 1.005, "float16": 1.04, "bfloat16": 1.3}
TRUE = "true result"
EQUAL_ROWS = "equal rows swapped"  # which moves only rounding noise, and so is no fault


# Each fault takes a true result and a random generator, and returns a faulty copy.


def zeros(x, generator):
    return np.zeros_like(x)


def scaled(x, generator):
    return (x.astype("float64") * SCALES[x.dtype.name]).astype(x.dtype) if x.dtype.name in FLOATS else x


def as_rows(x):
    """In a vector, a row is an element."""
    sizes = [size for size in x.shape if size != 1]
    return x.reshape(-1, sizes[-1] if len(sizes) > 1 else 1)


def swapped_row(x, generator):
    """A row changes places with the one that is least like it."""
    rows = as_rows(x).copy()
    first = generator.integers(len(rows))
    second = distance(rows, rows[first]).max(1).argmax()
    rows[[first, second]] = rows[[second, first]]
    return rows.reshape(x.shape)


def has_equal_rows(exact, dtype):
    """Whether the rows of a float64 result are the same, to within one ulp of `dtype`."""
    rows = as_rows(exact)
    return dtype in FLOATS and (distance(rows, rows[0]) <= spacings(dtype).at_one * np.abs(rows[0])).all()


def changed_element(x, generator):
    """One float grows by half of its size, or of the median size if that is more."""
    if x.dtype.name not in FLOATS:
        return x
    flat = x.flatten()
    sizes = np.abs(flat[np.isfinite(flat)].astype("float64"))
    at = generator.integers(flat.size)
    flat[at] = float(flat[at]) + max(abs(float(flat[at])), np.median(sizes) if sizes.size else 0) / 2
    return flat.reshape(x.shape)


def wrong_index(x, generator):
    """One integer is off by one, or one boolean is flipped."""
    if x.dtype.name in FLOATS:
        return x
    flat = x.flatten()
    flat[generator.integers(flat.size)] ^= True
    return flat.reshape(x.shape)


FAULTS = {
    "zeros": zeros,
    "a scale": scaled,
    "one swapped row": swapped_row,
    "one changed element": changed_element,
    "a wrong index": wrong_index,
}


class Trial(NamedTuple):
    program: str
    kind: str  # TRUE, EQUAL_ROWS or a fault
    outcome: str
    sentence: str


def trials(program):
    """The verdict on the true results of each planner, and on those of the first with one fault in one result."""
    inputs, first = program.random_inputs(), gkviz.compile(program, PLANNERS[0])
    reference = Reference(program, inputs)
    for planner in PLANNERS:
        after = own_copy(program, inputs)
        with muted():
            outputs = first.with_planner(planner).run(after, "cpu")
        found = reference.match(outputs, after)
        yield Trial(program.name, TRUE, found.outcome, str(found))
        if planner == PLANNERS[0]:
            results = [*outputs, *(after[name] for name in reference.written)]
            for kind, index, faulty in planted(results, reference):
                one = reference.match_one(index, faulty)
                yield Trial(program.name, kind, one.outcome, one.reason or one.name)


def planted(results, reference):
    """The kind of each fault that changes a result, the result's index, and the faulty array."""
    generator = np.random.default_rng(0)
    for index, result in enumerate(results):
        for kind, plant in FAULTS.items() if result.size else ():
            with np.errstate(all="ignore"):
                faulty = plant(result, generator)
                is_changed = distance(faulty, result).any()
                is_harmless = plant is swapped_row and has_equal_rows(reference.in_float64(index), result.dtype.name)
            if is_changed:
                yield EQUAL_ROWS if is_harmless else kind, index, faulty


def trials_of_all(programs):
    """Programs with an op, a dtype or a layout that cannot run are left out."""
    for program in programs:
        try:
            yield from list(trials(program))
        except gkviz.InputError as error:
            if "cannot" not in str(error):
                raise


def misses(found):
    """Faults that were called right, and true results that were called wrong."""
    return [trial for trial in found if trial.outcome == ("right" if trial.kind in FAULTS else "wrong")]


def samples(corpus):
    return map(gkviz.sample, gkviz.samples()["name"])


def composite_kernels(corpus):
    paths = sorted([*corpus.glob("split/*/*.json"), *corpus.glob("split/*/*.info")])
    return (gkviz.load(path) for path in paths if not path.name.endswith(".expected.json"))


def dumps(corpus):
    manifest = json.loads((corpus / "ir/MANIFEST.json").read_text())
    return (gkviz.load(corpus / "ir" / name) for name, entry in manifest.items() if entry.get("numeric") == "ok")


def minilm(corpus):
    path = huggingface_hub.hf_hub_download(*MINILM)
    for batch, tokens in ((1, 16), (2, 128)):
        yield gkviz.load(path, sizes={"batch_size": batch, "sequence_length": tokens})


def classifiers(corpus):
    """The other groups have hardly any indices among their results."""

    def classify(x, w):
        scores = np.tanh(x @ w / 16) @ w.T
        return scores.argmax(-1), np.argsort(scores, -1, kind="stable")[:, :3], scores > 0

    for dtype, rows in itertools.product(FLOATS, (1, 16, 256)):
        yield gkviz.trace(classify, gkviz.TensorType((rows, 128), dtype), gkviz.TensorType((128, 128), dtype))


GROUPS = {"samples": samples, "classifiers": classifiers, "split": composite_kernels, "ir": dumps, "minilm": minilm}


def main(corpus, groups):
    print("| Programs | Result | Right | Undecided | Wrong |\n|---|---|--:|--:|--:|")
    for group in groups:
        found = list(trials_of_all(GROUPS[group](corpus)))
        counts = Counter((trial.kind, trial.outcome) for trial in found)
        programs = sum(trial.kind == TRUE for trial in found) // len(PLANNERS)
        for kind in (TRUE, *FAULTS, EQUAL_ROWS):
            cells = " | ".join(f"{counts[kind, outcome]:,}" for outcome in ("right", "undecided", "wrong"))
            print(f"| {group} ({programs}) | {kind} | {cells} |", flush=True)
        for trial in misses(found) + [trial for trial in found if (trial.kind, trial.outcome) == (TRUE, "undecided")]:
            print(*trial, sep=": ", file=sys.stderr)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or GROUPS)
