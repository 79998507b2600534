"""The stand-in is there only when it is asked for, and no violation passes unnoticed."""

import pytest

from gkviz.runtime import cuda, devices
from tests.stand_in import installation, run_script


def test_a_test_that_asks_for_cupy_has_a_gpu(cupy):
    assert devices.get_device("auto").name == "cuda"


@pytest.mark.skipif(installation.has_real_gpu(), reason="this machine has a GPU")
def test_other_tests_have_none():
    cuda.missing.cache_clear()
    assert cuda.missing()
    assert devices.get_device("auto").name == "cpu"


def test_what_outlives_a_script_is_released_quietly(tmp_path, stand_in):
    path = tmp_path / "script.py"
    kept = "cupy.ones((2, 2)) @ cupy.ones((2, 2)), cupy.cuda.Stream(), cupy.cuda.Event()"
    path.write_text(f"import cupy, sys\nsys.kept = {kept}")
    run = run_script(path)
    assert (run.returncode, run.stderr) == (0, "")


@pytest.mark.parametrize(
    ("last_line", "message"),
    [
        ("cupy.cuda.runtime.memset(0x100, 0, 4)", "not an address of device memory"),
        ("stream.begin_capture()", "never ended"),
    ],
)
def test_a_violation_that_nobody_waited_for_fails_a_script(last_line, message, tmp_path, stand_in):
    path = tmp_path / "script.py"
    path.write_text(f"import cupy\nstream = cupy.cuda.Stream()\n{last_line}\nprint(__name__)\nraise SystemExit(0)")
    run = run_script(path)
    assert (run.returncode, run.stdout) == (1, "__main__\n")
    assert message in run.stderr
