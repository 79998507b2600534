"""gkviz's kernels, through `run`, beside the peers. Prints Markdown. `make bench` runs it."""

import argparse
import os
import statistics
import subprocess
import sys
import time

import numpy as np
import peers
from workloads import HUGE, SHAPES, WORKLOADS

from gkviz.runtime.devices import get_device

ROUNDS, SECONDS_PER_TURN = 5, 0.012
SETTLE = 0.004  # for the last contender's threads to stop spinning


def inputs_for(workload, shape):
    generator = np.random.default_rng(0)
    shapes = {"m": shape, "p": shape, "r": shape[1:], "c": (shape[0], 1)}
    return [
        (generator.random if kind == "p" else generator.standard_normal)(shapes[kind], "float32")
        for kind in workload.inputs
    ]


def check(name, results, expected):
    results = results if isinstance(results, tuple | list) else [results]
    for result, wanted in zip(results, expected if isinstance(expected, tuple) else [expected], strict=True):
        array = (
            result.get() if hasattr(result, "get") else np.asarray(result.cpu() if hasattr(result, "cpu") else result)
        )
        np.testing.assert_allclose(array, wanted, rtol=1e-3, atol=1e-4 * np.abs(wanted).max(), err_msg=name)


def one_turn(run, device):
    """The median of calls made back to back, as in a loop of a user's."""
    if device == "cuda":
        return get_device("cuda").measure(run, lambda: None, cold=True, hide_host=True)
    time.sleep(SETTLE)
    run()
    times, deadline = [], time.perf_counter() + SECONDS_PER_TURN
    while len(times) < 2 or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def compare(options):
    device, threads = options.device, options.threads
    peers.limit_threads(threads)
    every = peers.GPU_CONTENDERS if device == "cuda" else peers.CPU_CONTENDERS
    contenders = {name: make for name, make in every.items() if not options.only or name in options.only}
    rivals = [name for name in contenders if name not in ("gkviz", "copy")]
    print(f"\n{get_device(device, threads).description}, microseconds\n")
    print(f"| Workload | Shape | {' | '.join(contenders)} | Lead |\n|---|---|{'--:|' * (len(contenders) + 1)}")
    rows = []
    for title, workload in WORKLOADS.items():
        for size in options.shapes:
            arrays = inputs_for(workload, (SHAPES | HUGE)[size])
            expected = workload.function(peers.NUMPY, *(array.astype("float64") for array in arrays))
            runs = {name: make(workload, arrays, device, threads) for name, make in contenders.items()}
            for name in runs.keys() - {"copy"}:
                check(name, runs[name](), expected)
            turns = [{name: one_turn(run, device) for name, run in runs.items()} for _ in range(ROUNDS)]
            rows.append(row := {name: statistics.median(turn[name] for turn in turns) for name in runs})
            row["best peer"] = min((row[name] for name in rivals), default=row["gkviz"])
            cells = " | ".join(f"{row[name] * 1e6:,.0f}" for name in runs)
            print(f"| {title} | {size} | {cells} | {row['best peer'] / row['gkviz']:.2f} |", flush=True)
    leads = {name: [row[name] / row["gkviz"] for row in rows] for name in rows[0] if name != "gkviz"}
    means = (
        f"{name} {statistics.geometric_mean(ratios):.2f} (least {min(ratios):.2f})" for name, ratios in leads.items()
    )
    print(f"\nTheir time over gkviz's, geometric mean: {'; '.join(means)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default=get_device().name, choices=["cpu", "cuda"])
    parser.add_argument("--threads", type=int, help="by default, one and then all")
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), choices=SHAPES | HUGE)
    parser.add_argument("--only", nargs="+", help="the contenders to run, gkviz among them")
    options = parser.parse_args()
    if options.threads:
        compare(options)
        return
    for threads in sorted({1, os.cpu_count()} if options.device == "cpu" else {1}):
        subprocess.run([sys.executable, *sys.argv, "--threads", str(threads)], check=True)


if __name__ == "__main__":
    main()
