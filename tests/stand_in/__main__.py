"""Run a script on the GPU or, with none, on the stand-in: `python -m tests.stand_in script.py [arguments]`."""

import contextlib
import runpy
import sys

from tests.stand_in.installation import has_real_gpu, plugged_in

if len(sys.argv) < 2:
    sys.exit(__doc__)
del sys.argv[0]
with contextlib.nullcontext() if has_real_gpu() else plugged_in():
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as stop:
        if stop.code:  # a successful exit must not skip the check for violations
            raise
