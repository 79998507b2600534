"""Xenova/all-MiniLM-L6-v2 in gkviz and in ONNX Runtime, on one thread. Run as `python benchmarks/minilm.py`."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # read when NumPy loads

import statistics
import time

import huggingface_hub
import numpy as np
import onnxruntime

import gkviz

REPEATS = 15


def timed(work, *arguments, **options):
    start = time.perf_counter()
    return work(*arguments, **options), (time.perf_counter() - start) * 1000


def row(path, session, batch, tokens):
    program, load = timed(gkviz.load, path, sizes={"batch_size": batch, "sequence_length": tokens})
    compilation, plan = timed(gkviz.compile, program)
    inputs = {name: x for name, x in program.random_inputs().items() if name not in program.defaults}
    inputs["attention_mask"][:] = 1
    (result,), first = timed(compilation.run, inputs, "cpu", threads=1)
    difference = np.abs(result - session.run(None, inputs)[0]).max()
    # In turns, so that both meet the same load on the machine.
    turns = [
        (timed(compilation.run, inputs, "cpu", threads=1)[1], timed(session.run, None, inputs)[1])
        for _ in range(REPEATS)
    ]
    times = (load, plan, first, *map(statistics.median, zip(*turns, strict=True)))
    return f"| {batch} × {tokens} | {' | '.join(f'{ms:.0f} ms' for ms in times)} | {difference:.0e} |"


if __name__ == "__main__":
    path = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    print("| Batch × tokens | `load` | `compile` | First run | Later runs | ONNX Runtime | Largest difference |")
    for sizes in ((1, 16), (1, 128), (8, 128)):
        print(row(path, session, *sizes))
