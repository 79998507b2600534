"""Plants faults in true results, and counts the verdicts. Run as `python benchmarks/verdicts.py CORPUS [GROUP ...]`."""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np

import gkviz
from gkviz.analysis.checking import own_copy
from gkviz.ir.types import FLOATS
from gkviz.ops.host import muted
from gkviz.reference import Reference
from gkviz.reference.evidence import distance

PLANNERS = ("traffic", "mindspore", "unfused")
SCALES = {"float64": 1.005, "float32": 1.005, "float16": 1.04, "bfloat16": 1.3}
MAX_PLANTED_RESULTS = 8  # of one program, spread evenly over them
TRUE = "true result"


def zeros(x, generator):
    return np.zeros_like(x)


def scaled(x, generator):
    return (x.astype("float64") * SCALES[x.dtype.name]).astype(x.dtype) if x.dtype.name in FLOATS else x


def swapped_row(x, generator):
    """A row changes places with the one that is least like it. In a vector, a row is an element."""
    if x.size < 2:
        return x
    rows = np.squeeze(x)
    rows = rows.reshape(-1, rows.shape[-1] if rows.ndim > 1 else 1).copy()
    first = generator.integers(len(rows))
    second = distance(rows, rows[first]).max(1).argmax()
    rows[[first, second]] = rows[[second, first]]
    return rows.reshape(x.shape)


def changed_element(x, generator):
    """One float grows by half of its size, or of the median size if that is more."""
    if x.dtype.name not in FLOATS or not x.size:
        return x
    flat = x.flatten()
    sizes = np.abs(flat[np.isfinite(flat)].astype("float64"))
    at = generator.integers(flat.size)
    flat[at] = float(flat[at]) + max(abs(float(flat[at])), np.median(sizes) if sizes.size else 0) / 2
    return flat.reshape(x.shape)


def wrong_index(x, generator):
    """One integer is off by one, or one boolean is flipped."""
    if x.dtype.name in FLOATS or not x.size:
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


def verdicts(compilation, reference, inputs, with_faults):
    """The kind of each trial and its verdict: first on a true run, then on one result of it with one fault."""
    after = own_copy(compilation.program, inputs)
    with muted():
        outputs = compilation.run(after, "cpu")
    yield TRUE, reference.match(outputs, after)
    if not with_faults:
        return
    results = [*outputs, *(after[name] for name in reference.written)]
    generator = np.random.default_rng(0)
    for index in np.unique(np.linspace(0, len(results) - 1, min(len(results), MAX_PLANTED_RESULTS), dtype=int)):
        for kind, plant in FAULTS.items():
            with np.errstate(all="ignore"):
                faulty = plant(results[index], generator)
                is_unchanged = ((faulty == results[index]) | ((faulty != faulty) & np.isnan(results[index]))).all()
            if not is_unchanged:
                yield kind, reference.match_one(index, faulty)


def trials(program):
    """The true results of every planner, and faults planted in those of the first."""
    inputs, first = program.random_inputs(), gkviz.compile(program, PLANNERS[0])
    reference = Reference(program, inputs)
    yield from verdicts(first, reference, inputs, with_faults=True)
    for planner in PLANNERS[1:]:
        yield from verdicts(first.with_planner(planner), reference, inputs, with_faults=False)


def samples(corpus):
    return map(gkviz.sample, gkviz.samples()["name"])


def composite_kernels(corpus):
    paths = sorted([*corpus.glob("split/*/*.json"), *corpus.glob("split/*/*.info")])
    return (gkviz.load(path) for path in paths if not path.name.endswith(".expected.json"))


def dumps(corpus):
    manifest = json.loads((corpus / "ir/MANIFEST.json").read_text())
    return (gkviz.load(corpus / "ir" / name) for name, entry in manifest.items() if entry.get("numeric") == "ok")


def minilm(corpus):
    import huggingface_hub

    path = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    for batch, tokens in ((1, 16), (2, 128)):
        yield gkviz.load(path, sizes={"batch_size": batch, "sequence_length": tokens})


GROUPS = {"samples": samples, "split": composite_kernels, "ir": dumps, "minilm": minilm}


def main(corpus, groups):
    print("| Programs | Trial | Right | Undecided | Wrong |\n|---|---|--:|--:|--:|")
    for group in groups:
        counts, programs = Counter(), 0
        for program in GROUPS[group](corpus):
            try:
                found = list(trials(program))
            except gkviz.InputError as error:
                print(f"{program.name} cannot run: {error}", file=sys.stderr)
                continue
            programs += 1
            counts.update((kind, verdict.outcome) for kind, verdict in found)
            for kind, verdict in found:
                if bool(verdict) != (kind == TRUE) and verdict.outcome != "undecided" or (kind == TRUE and not verdict):
                    print(f"{program.name}, {kind}: {verdict}", file=sys.stderr)
        for kind in (TRUE, *FAULTS):
            cells = " | ".join(f"{counts[kind, outcome]:,}" for outcome in ("right", "undecided", "wrong"))
            print(f"| {group} ({programs}) | {kind} | {cells} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or GROUPS)
