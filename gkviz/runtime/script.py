"""A kernel as a CuPy script that needs nothing of gkviz."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from gkviz.ir import InputError, Node
from gkviz.ir.types import FLOATS
from gkviz.kernels.cuda import COMPILE_OPTIONS, print_cuda
from gkviz.kernels.kernel import Kernel
from gkviz.kernels.lower import identifier
from gkviz.runtime.launch_plan import Copy, KernelLaunch, LaunchPlan, Tensor
from gkviz.runtime.memory_plan import plan_memory
from gkviz.runtime.plan_builder import plan_script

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


def cupy_script(kernel: Kernel, ranges: Mapping[int, tuple[float, float]]) -> str:
    """The script of a specialised kernel. `ranges` says where the values of some inputs must lie."""
    plan = plan_script(kernel)
    if plan.library_calls:
        raise InputError(f"{kernel.name} has no script, because {plan.library_calls[0].op.label} is a library call")
    names = [f"t{number}_{identifier(buffer.name)}" for number, buffer in enumerate(plan.buffers)]

    body = _allocations(plan, names)
    kernels = []
    for step in plan.steps:
        if isinstance(step, KernelLaunch):
            source = print_cuda(step.code.routine)
            kernels.append(_KERNEL.format(name=source.name, text=source.text))
            arguments = "".join(f"{names[number]}, " for number in step.buffers)
            body.append(f"{source.name}(({source.grid},), ({source.block},), ({arguments}))")
        elif isinstance(step, Copy):
            body.append(f"{names[step.target]}.ravel()[...] = {names[step.source]}.ravel()")

    has_bfloat16 = any(buffer.type.dtype == "bfloat16" for buffer in plan.buffers)
    return _SCRIPT.format(
        name=identifier(kernel.name),
        imports="import ml_dtypes  # teaches NumPy bfloat16\n" if has_bfloat16 else "",
        options=COMPILE_OPTIONS,
        kernels="".join(kernels),
        parameters=", ".join(names[: len(kernel.inputs)]),
        body="\n".join(f"    {line}" for line in body),
        results=f"[{', '.join(_shaped(output, plan, names) for output in plan.outputs)}]",
        inputs="\n".join(f"        cupy.asarray({_random(x, ranges.get(x.id))})," for x in kernel.inputs),
    )


def _allocations(plan: LaunchPlan, names: Sequence[str]) -> list[str]:
    memory = plan_memory(plan)
    lines = []
    for number in memory.separate:
        type_ = plan.buffers[number].type
        lines.append(f"{names[number]} = cupy.empty({type_.shape}, {type_.dtype!r})")
    if memory.offsets:
        lines.append(f"arena = cupy.empty({memory.arena_bytes}, 'uint8')")
    for number, offset in memory.offsets.items():
        type_ = plan.buffers[number].type
        lines.append(f"{names[number]} = cupy.ndarray({type_.shape}, {type_.dtype!r}, arena.data + {offset})")
    for number, lender in memory.lenders.items():
        type_ = plan.buffers[number].type
        lines.append(f"{names[number]} = cupy.ndarray({type_.shape}, {type_.dtype!r}, {names[lender]}.data)")
    return lines


def _shaped(tensor: Tensor, plan: LaunchPlan, names: Sequence[str]) -> str:
    name = names[tensor.buffer]
    return name if tensor.type == plan.buffers[tensor.buffer].type else f"{name}.reshape({tensor.shape})"


def _random(x: Node, within: tuple[float, float] | None) -> str:
    shape, dtype = x.tensor.shape, x.tensor.dtype
    low, high = within or ((-1, 1) if dtype in FLOATS else (0, 2))
    draw = "uniform" if dtype in FLOATS else "integers"
    return f"rng.{draw}({low}, {high if high > low else low + 1}, {shape}).astype({dtype!r})"
