"""How long gkviz itself takes. Run as `python benchmarks/compiler.py CORPUS`, with the folder of MindSpore files."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import gkviz
from gkviz.runtime.devices import get_device


def report(what: str, work: Callable[[], object], repeats: int = 5) -> None:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    print(f"| {what} | {statistics.median(times) * 1000:,.0f} ms |")


def chain(length: int) -> gkviz.Program:
    def function(x):
        for step in range(length):
            x = x - x.mean(-1, keepdims=True) if step % 10 == 0 else x * 1.5
        return x

    return gkviz.trace(function, gkviz.TensorType((8, 8)))


def main(corpus: Path) -> None:
    print(get_device("cpu").description)
    report(
        "Start Python and `import gkviz`", lambda: subprocess.run([sys.executable, "-c", "import gkviz"], check=True)
    )
    dump = max((corpus / "ir/2.0.0/transformer12_grad").rglob("*.ir"), key=lambda path: path.stat().st_size)
    program = gkviz.load(dump)
    report(f"Read a dump of {program.module.step_count:,} nodes", lambda: gkviz.load(dump))
    report("Compile it, with full history", lambda: gkviz.compile(program))
    split = gkviz.compile(gkviz.load(corpus / "split/generated/random_2000_s0.json"), "mindspore").split
    report("Plan 2,000 ops with `mindspore`, decisions recorded", lambda: split.planner.propose(split.graph))
    for length in (4200, 42_000):
        long = chain(length)
        report(f"Compile a chain of {long.module.step_count:,} ops", lambda long=long: gkviz.compile(long), 1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
