#!/usr/bin/env bash
# Everything that needs a GPU, within eight minutes: the tests, compute-sanitizer on the small cases, and the benchmark.
# It needs CuPy, pytest and PyTorch, and runs from a checkout with nothing of gkviz installed.
set -uo pipefail
cd "$(dirname "$0")/.."
export PYTHONPATH=$PWD
python=${PYTHON:-python3}
failed=0

stage() {
    echo "== $1"
    timeout "$2" "${@:3}" || { echo "== $1 failed, or ran past $2 s"; failed=1; }
}

$python -c "import gkviz.runtime.devices as d; print(d.get_device('cuda').description)" || exit 1
tests=(-m pytest -q --ignore tests/browser --continue-on-collection-errors)
stage "Tests" 190 $python "${tests[@]}" -m "gpu and not corpus"
if command -v compute-sanitizer >/dev/null; then
    for tool in memcheck racecheck; do
        stage "compute-sanitizer $tool" 40 compute-sanitizer --tool $tool --error-exitcode 1 \
            $python "${tests[@]}" --exact-allocations -m "gpu and not corpus" tests/kernels/test_schedules.py \
            -k "not launch_settings and not script"
    done
else
    echo "== compute-sanitizer is not on the PATH; it comes with the CUDA toolkit"
    failed=1
fi
stage "Benchmark" 190 $python benchmarks/kernels.py --device cuda --shapes huge odd
exit $failed
