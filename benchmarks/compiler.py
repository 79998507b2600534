"""How long gkviz itself takes, and its peak memory. Each row is measured in a process of its own.

Run as `python benchmarks/compiler.py CORPUS`, with the folder of MindSpore files.
`python benchmarks/compiler.py growth` instead compares deep and wide graphs with ones ten times their size.
"""

import gc
import multiprocessing
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from kernels import inputs_for
from peers import compiled
from workloads import SHAPES, WORKLOADS

import gkviz
from gkviz.ir.words import duration
from gkviz.runtime.devices import get_device


def seconds(work, repeats=5):
    return statistics.median(timeit.repeat(work, setup=gc.enable, number=1, repeat=repeats))


SMALL = gkviz.TensorType((8, 8))


def chain(length):
    def function(x):
        for step in range(length):
            x = x - x.mean(-1, keepdims=True) if step % 12 == 0 else x * 1.5
        return x

    return gkviz.trace(function, SMALL)


def shared_gradient(count):
    def update(g, *weights):
        for weight in weights:
            weight -= g * 0.1

    return gkviz.trace(update, *[SMALL] * (count + 1))


def concatenation(count):
    return gkviz.trace(lambda x: np.concatenate([x * (i + 2.0) for i in range(count)]), SMALL)


def outputs(count):
    return gkviz.trace(lambda x: tuple(x * (i + 2.0) for i in range(count)), SMALL)


def readers(count):
    def function(x):
        shared = np.exp(x)
        return tuple(shared * (i + 2.0) for i in range(count))

    return gkviz.trace(function, SMALL)


def writes(count):
    def update(weight, g):
        for _ in range(count):
            weight += g

    return gkviz.trace(update, SMALL, SMALL)


def masked_layers(count):
    def function(x, w):
        mask = np.exp(x)
        for _ in range(count):
            x = np.tanh(x @ w) + mask
        return x

    return gkviz.trace(function, SMALL, SMALL)


def nested_skips(count):
    def function(x, w):
        skipped = []
        for _ in range(count):
            x = np.tanh(x @ w)
            skipped.append(x)
        for earlier in reversed(skipped):
            x = x @ w + earlier
        return x

    return gkviz.trace(function, SMALL, SMALL)


# Each shape is measured at this size, and at ten times it.
GROWING = {
    "a chain of n steps": (chain, 3000),
    "n weights that share a gradient": (shared_gradient, 200),
    "a concatenation of n pieces": (concatenation, 500),
    "n outputs": (outputs, 500),
    "n readers of one tensor": (readers, 500),
    "n writes to one buffer": (writes, 200),
    "n layers that read one mask": (masked_layers, 500),
    "n nested skip connections": (nested_skips, 200),
}


def cpu_seconds(work):
    gc.collect()
    start = time.process_time()
    result = work()
    return result, time.process_time() - start


def compiling_and_asking(shape, size, planner):
    """The CPU time of compiling, and that of `why_not` on the first op and the last."""
    program = shape(size)
    compilation, compiled_in = cpu_seconds(lambda: gkviz.compile(program, planner))
    first, *_, last = compilation.split.graph.ops
    return compiled_in, cpu_seconds(lambda: compilation.why_not(first, last))[1]


def growth():
    print("| Shape | n | Planner | Compile | At 10 n | Growth | `why_not` at 10 n |\n|---|--:|---|--:|--:|--:|--:|")
    for what, (shape, size) in GROWING.items():
        for planner in ("unfused", "mindspore", "traffic"):
            small = min(compiling_and_asking(shape, size, planner)[0] for _ in range(2))
            large, asked = compiling_and_asking(shape, 10 * size, planner)
            figures = f"{duration(small)} | {duration(large)} | {large / small:.1f}x | {duration(asked)}"
            print(f"| {what} | {size:,} | `{planner}` | {figures} |", flush=True)


def transformer(corpus):
    return max((corpus / "ir/2.0.0/transformer12_grad").rglob("*.ir"), key=lambda path: path.stat().st_size)


def command(*arguments):
    with tempfile.TemporaryDirectory() as folder:

        def run():
            done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True)
            assert done.returncode in (0, 3), done.stderr  # 3: the transformer has gradients that are only noise

        return seconds(run, 3)


def reading(path):
    return seconds(lambda: gkviz.load(path))


def compiling(source, planner):
    program = chain(source) if isinstance(source, int) else gkviz.load(source)
    return seconds(lambda: gkviz.compile(program, planner), 1 if isinstance(source, int) else 5)


def planning(path, planner):
    split = gkviz.compile(gkviz.load(path), planner).split
    # With the cycle collector off, as the pass manager has it.
    return statistics.median(timeit.repeat(lambda: split.planner.propose(split.graph), number=1, repeat=5))


def one_kernel():
    times = []
    for workload in WORKLOADS.values():
        for shape in SHAPES.values():
            compilation, start = compiled(workload, inputs_for(workload, shape)), time.perf_counter()
            compilation.executable(get_device("cpu"))
            times.append((time.perf_counter() - start) / compilation.cost.launches)
    return statistics.median(times)


def overhead(inputs):
    compilation = gkviz.compile(gkviz.trace(lambda *x: sum(x[1:], -x[0]), *[np.zeros(4)] * inputs))
    arrays = compilation.program.random_inputs()
    return min(timeit.repeat(lambda: compilation.run(arrays, "cpu"), number=2000, repeat=7)) / 2000


def editing(source, action):
    compilation = gkviz.compile(gkviz.load(source) if isinstance(source, Path) else gkviz.sample(source), "mindspore")
    pairs = [d.subjects for d in compilation.split.decisions if d.outcome == "refused"]
    pairs = iter([pair for pair in pairs[:12] if compilation.why_not(*pair).legal][:5] * 5)
    compilation.summary()
    if action == "why_not":
        return seconds(lambda: compilation.why_not(*next(pairs)))
    if action == "merge":
        return seconds(lambda: compilation.merge(*next(pairs)).cost)
    times = [
        seconds(lambda: gkviz.compare({"old": compilation, "new": compilation.merge(*next(pairs))}), 1) for _ in "123"
    ]
    return times[0] if action == "first compare" else max(times[1:])


def measured(function, *arguments):
    result = function(*arguments)
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return result, peak * (1 if sys.platform == "darwin" else 1024)


def main(corpus):
    dump, ops = transformer(corpus), corpus / "split/generated/random_2000_s0.json"
    rows = {
        "Start Python and `import gkviz`": (command, "-c", "import gkviz"),
        "Read the transformer's dump": (reading, dump),
        **{f"Compile it under `{name}`": (compiling, dump, name) for name in ("mindspore", "traffic")},
        **{f"Plan 2,000 ops under `{name}`": (planning, ops, name) for name in ("mindspore", "traffic")},
        **{
            f"Compile a chain of {length * 13 // 12:,} ops under `{name}`": (compiling, length, name)
            for name in ("mindspore", "traffic")
            for length in (4608, 46_080)
        },
        "Compile one CPU kernel": (one_kernel,),
        **{f"A `run` call on {inputs + 1} tiny arrays": (overhead, inputs) for inputs in (1, 8)},
        "`why_not` in the transformer": (editing, dump, "why_not"),
        "A merge in it, with its predicted cost": (editing, dump, "merge"),
        "From that merge to its checked, measured time": (editing, dump, "compare"),
        "The same in the layernorm sample": (editing, "layernorm", "compare"),
        "The first time there, with the reference runs": (editing, "layernorm", "first compare"),
        **{f"`gkviz {name}` on softmax": (command, "-m", "gkviz", name, "softmax") for name in ("plan", "run", "time")},
        **{f"`gkviz {name}` on the transformer": (command, "-m", "gkviz", name, dump) for name in ("plan", "run")},
        "`gkviz show` on it": (command, "-m", "gkviz", "show", dump, "-o", "out.png"),
    }
    print("| What | Time | Peak memory |\n|---|--:|--:|")
    for what, call in rows.items():
        if all(word in what for word in sys.argv[2:]):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                taken, peak = pool.submit(measured, *call).result()
            print(f"| {what} | {duration(taken)} | {peak / 1e6:,.0f} MB |", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "growth":
        growth()
    else:
        main(Path(sys.argv[1]).resolve())
