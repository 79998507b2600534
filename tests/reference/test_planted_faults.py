"""No planted fault is called right, no true result is called wrong, and few true results are undecided."""

import huggingface_hub
import pytest

from benchmarks import verdicts
from tests.support import corpus, need

MAX_ELEMENTS = 300_000  # of a tensor in a composite kernel; tests/test_corpus.py has the true results of larger ones


def assert_trusted(programs, kinds):
    found = list(verdicts.trials_of_all(programs))
    assert verdicts.misses(found) == []
    assert {trial.kind for trial in found} >= kinds
    true = [trial for trial in found if trial.kind == verdicts.TRUE]
    undecided = [trial for trial in true if trial.outcome == "undecided"]
    assert len(undecided) < 0.02 * len(true), undecided


IN_FLOATS = verdicts.FAULTS.keys() - {"a wrong index"}


def test_samples():
    assert_trusted(verdicts.samples(None), IN_FLOATS)


def test_classifiers():
    assert_trusted(verdicts.classifiers(None), {"a wrong index"})


@pytest.mark.corpus
def test_composite_kernels():
    def is_small(program):
        return all(getattr(node.type, "size", 0) <= MAX_ELEMENTS for node in program.module.nodes.values())

    assert_trusted(filter(is_small, verdicts.composite_kernels(corpus(""))), IN_FLOATS)


@pytest.mark.corpus
def test_dumps():
    assert_trusted(verdicts.dumps(corpus("")), IN_FLOATS)


@pytest.mark.corpus
def test_minilm():
    try:
        path = huggingface_hub.hf_hub_download(*verdicts.MINILM)
    except OSError:
        path = None
    need(path, "Xenova/all-MiniLM-L6-v2 from Hugging Face")
    assert_trusted(verdicts.minilm(None), IN_FLOATS)
