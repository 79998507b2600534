"""The three planners on model-like graphs, and how well predicted times rank measured ones.

Run as `python benchmarks/plans.py CORPUS`, with the folder of MindSpore files.
"""

import itertools
import random
import re
import statistics
import sys
from pathlib import Path

import gkviz
from gkviz.runtime.timing import Timing

MODEL_LIKE = r"(adam|batchnorm|bias|clip|gelu|lamb|layernorm|logsoftmax|rmsnorm|softmax)_"
PLANNERS = ("unfused", "mindspore", "traffic")
LARGE = 16 * 2**20  # bytes that the best plan moves


def variations(compilation, seed):
    """Plans between the planners' own, which are harder to rank."""
    rng = random.Random(seed)
    for number in range(3):
        compilation = compilation.cut(rng.choice(list(compilation.plan.home)))
        yield f"cut {number}", compilation


def main(corpus):
    speedups, savings, picks = [], [], {"the planners' plans": [], "those and three random cuts of traffic's": []}
    print(f"| Graph | {' | '.join(f'`{name}`, µs' for name in PLANNERS)} | Launches |\n|---|--:|--:|--:|---|")
    for path in sorted((corpus / "split/generated").glob("*.json")):
        if not re.match(MODEL_LIKE, path.name) or ".expected" in path.name:
            continue
        first = gkviz.compile(gkviz.load(path))
        plans = {name: first.with_planner(name) for name in PLANNERS} | dict(variations(first, path.stem))
        table = gkviz.compare(plans, check=False).set_index("plan")
        times, launches = table.time_us[list(PLANNERS)], table.launches[list(PLANNERS)]
        print(
            f"| {path.stem} | {' | '.join(map('{:,.0f}'.format, times))} | {', '.join(map(str, launches))} |",
            flush=True,
        )
        if re.search("softmax|[rsh]norm", path.stem) and table.bytes["traffic"] >= LARGE:
            speedups.append(times["mindspore"] / times["traffic"])
            savings.append(table.bytes["mindspore"] / table.bytes["traffic"])
        for found, names in zip(picks.values(), (PLANNERS, plans), strict=True):
            for a, b in itertools.combinations((table.loc[name] for name in names), 2):
                if Timing(a.time_us, a.spread_us, 0).against(Timing(b.time_us, b.spread_us, 0)) != "within noise":
                    found.append((a.predicted_us - b.predicted_us) * (a.time_us - b.time_us) > 0)
    mean = statistics.geometric_mean
    print(f"\n{table.device.iloc[0]}. Over {len(speedups)} large softmax and norm graphs, traffic against mindspore:")
    print(f"{mean(savings):.2f} times fewer bytes, and {mean(speedups):.2f} times faster.")
    for what, found in picks.items():
        print(f"Of {what}, the prediction picks the faster of {sum(found)} of {len(found)} pairs that differ.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
