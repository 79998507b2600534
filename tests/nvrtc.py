"""Compiling generated CUDA for a real GPU, which needs no driver."""

from gkviz.runtime import nvrtc
from tests.support import need


def assert_compiles_for_gpu(compilation, architecture="sm_90", may_spill=False):
    need(nvrtc.is_installed(), "NVRTC")
    sources = [source for info in compilation.launched for source in info.cuda.values()]
    for source in sources:
        found = nvrtc.resources(source.text, architecture)
        assert found.registers
        assert may_spill or not found.spilled_bytes, f"{source.name}: {found}"
    return len(sources)
