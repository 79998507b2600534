"""A kernel as a CuPy script that needs nothing of gkviz."""

from __future__ import annotations

from collections.abc import Mapping

from gkviz.ir import InputError, Node
from gkviz.ir.types import FLOATS
from gkviz.kernels.cuda import COMPILE_OPTIONS, print_cuda
from gkviz.kernels.domain import is_atomic
from gkviz.kernels.lower import identifier, lower
from gkviz.kernels.packing import Alias, LibraryCall
from gkviz.kernels.schedule import Schedule

_SCRIPT = '''\
"""The kernel {name}, from gkviz. As a script, it times the kernel on random data."""

import cupy
import numpy
{imports}
OPTIONS = {options!r}
{kernels}

def run({parameters}):
    """Takes contiguous CuPy arrays like those of `random_inputs`. It checks nothing, not even indices."""
{body}
    return {results}


def random_inputs():
    rng = numpy.random.default_rng(0)
    return [
{inputs}
    ]


if __name__ == "__main__":
    from cupyx.profiler import benchmark

    print(benchmark(run, tuple(random_inputs()), n_repeat=100))
'''
_KERNEL = """
{name} = cupy.RawKernel(r'''
{text}''', "{name}", OPTIONS)
"""


def cupy_script(schedule: Schedule, ranges: Mapping[int, tuple[float, float]]) -> str:
    """`ranges` says where the values of some inputs must lie."""
    kernel, routines = schedule.kernel, lower(schedule)
    names: dict[int, str] = {}

    def name(node: Node) -> str:
        return names.setdefault(node.id, f"t{len(names)}_{identifier(node.name)}")

    def empty(node: Node) -> str:
        return f"{name(node)} = cupy.empty({node.tensor.shape}, {node.tensor.dtype!r})"

    parameters, kernels, body = ", ".join(map(name, kernel.inputs)), [], []
    for step in schedule.steps:
        if isinstance(step, LibraryCall):
            raise InputError(f"{kernel.name} has no script, because {step.reason}")
        if isinstance(step, Alias):
            source = names.get(step.source or 0)
            body.append(f"{name(step.op)} = {source}.reshape({step.op.tensor.shape})" if source else empty(step.op))
            continue
        buffers, cuda = routines[step].buffers, print_cuda(routines[step])
        kernels.append(_KERNEL.format(name=cuda.name, text=cuda.text))
        body += (empty(buffer.tensor) for buffer in buffers if buffer.is_new)
        body.append(
            f"{cuda.name}(({cuda.grid},), ({cuda.block},), ({''.join(f'{name(b.tensor)}, ' for b in buffers)}))"
        )
        stored = (kernel.nodes[op] for nest in step.nests for op in nest.stores)
        body += (f"{name(op)} = {names[op.inputs[1]]}" for op in stored if is_atomic(op))

    inputs = (_random(x, ranges.get(x.id)) for x in kernel.inputs)
    has_bfloat16 = any(kernel.nodes[key].tensor.dtype == "bfloat16" for key in names)
    return _SCRIPT.format(
        name=identifier(kernel.name),
        imports="import ml_dtypes  # teaches NumPy bfloat16\n" * has_bfloat16,
        options=COMPILE_OPTIONS,
        kernels="".join(kernels),
        parameters=parameters,
        body="\n".join(f"    {line}" for line in body),
        results=f"[{', '.join(names[output] for output in kernel.outputs)}]",
        inputs="\n".join(f"        cupy.asarray({draw})," for draw in inputs),
    )


def _random(x: Node, within: tuple[float, float] | None) -> str:
    shape, dtype = x.tensor.shape, x.tensor.dtype
    low, high = within or ((-1, 1) if dtype in FLOATS else (0, 2))
    draw = "uniform" if dtype in FLOATS else "integers"
    return f"rng.{draw}({low}, {high if high > low else low + 1}, {shape}).astype({dtype!r})"
