"""How long MiniLM at 8 × 256 takes to check and time under two plans. Run as `python benchmarks/checking.py`."""

import resource
import time

import huggingface_hub
import threadpoolctl

import gkviz

SIZES = {"batch_size": 8, "sequence_length": 256}

if __name__ == "__main__":
    path = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    fused = gkviz.compile(gkviz.load(path, sizes=SIZES))
    plans = {"unfused": fused.with_planner("unfused"), "traffic": fused}
    start = time.perf_counter()
    table = gkviz.compare(plans, device="cpu")
    seconds = time.perf_counter() - start
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    kernels = {library.get("architecture") for library in threadpoolctl.threadpool_info()} - {None}
    print(table[["plan", "outcome", "error", "time_us"]].to_string(index=False))
    print(f"{seconds:.1f} s and {gigabytes:.2f} GB, with the BLAS kernels for {', '.join(kernels)}")
