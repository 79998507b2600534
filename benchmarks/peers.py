"""Each contender as a function from a workload and its NumPy inputs to a call that runs it."""

import functools
import os
from types import SimpleNamespace

import numpy as np
import scipy.special

import gkviz


def _numpy_like(module, erf):
    reductions = {name: functools.partial(getattr(module, name), keepdims=True) for name in ("sum", "max", "mean")}
    plain = {name: getattr(module, name) for name in ("exp", "log", "tanh", "sqrt", "transpose")}
    return SimpleNamespace(erf=erf, **reductions, **plain)


NUMPY = _numpy_like(np, scipy.special.erf)


def compiled(workload, arrays, planner="traffic"):
    return gkviz.compile(gkviz.trace(lambda *x: workload.function(NUMPY, *x), *arrays), planner)


def run_gkviz(workload, arrays, device, threads):
    compilation = compiled(workload, arrays)
    if device == "cuda":
        import cupy

        arrays = map(cupy.asarray, arrays)
    inputs = dict(zip(compilation.program.inputs, arrays, strict=True))
    return lambda: compilation.run(inputs, device, threads)


def run_numpy(workload, arrays, device, threads):
    # NumPy alone would leave a transpose as strides, where the others move the elements.
    xp = SimpleNamespace(**vars(NUMPY) | {"transpose": lambda x: np.ascontiguousarray(x.T)})
    return functools.partial(workload.function, xp, *arrays)


def _torch(workload, arrays, device, threads):
    import torch

    torch.set_num_threads(threads)
    reductions = {"sum": torch.sum, "max": torch.amax, "mean": torch.mean}
    xp = SimpleNamespace(
        **{name: getattr(torch, name) for name in ("exp", "log", "tanh", "sqrt", "erf")},
        **{name: functools.partial(function, keepdim=True) for name, function in reductions.items()},
        transpose=lambda x: x.t().contiguous(),
    )
    tensors = [torch.from_numpy(array).to(device) for array in arrays]
    if workload.torch:
        return torch, lambda *x: workload.torch(torch.nn.functional, *x), tensors
    return torch, lambda *x: workload.function(xp, *x), tensors


def run_torch(workload, arrays, device, threads):
    _, function, tensors = _torch(workload, arrays, device, threads)
    return lambda: function(*tensors)


def run_torch_compile(workload, arrays, device, threads):
    torch, function, tensors = _torch(workload, arrays, device, threads)
    torch.compiler.reset()
    optimised = torch.compile(function, dynamic=False)
    return lambda: optimised(*tensors)


def run_jax(workload, arrays, device, threads):
    import jax
    import jax.scipy.special

    function = jax.jit(functools.partial(workload.function, _numpy_like(jax.numpy, jax.scipy.special.erf)))
    placed = list(map(jax.device_put, arrays))
    return lambda: jax.block_until_ready(function(*placed))


def run_onnx_runtime(workload, arrays, device, threads):
    import onnx
    import onnxruntime

    nodes, constants = [], []

    class Value:
        def __init__(self, name):
            self.name = name

        def __neg__(self):
            return apply("Neg", self)

    def apply(op, *operands, **attributes):
        names = []
        for operand in operands:
            if not isinstance(operand, Value):
                array = np.array(operand, "int64" if isinstance(operand, list) else "float32")
                constants.append(onnx.numpy_helper.from_array(array, f"k{len(constants)}"))
            names.append(operand.name if isinstance(operand, Value) else constants[-1].name)
        nodes.append(onnx.helper.make_node(op, names, [f"v{len(nodes)}"], **attributes))
        return Value(nodes[-1].output[0])

    for method, op in {"add": "Add", "sub": "Sub", "mul": "Mul", "truediv": "Div"}.items():
        setattr(Value, f"__{method}__", lambda a, b, op=op: apply(op, a, b))
        setattr(Value, f"__r{method}__", lambda a, b, op=op: apply(op, b, a))
    xp = SimpleNamespace(
        **{name: functools.partial(apply, name.title()) for name in ("exp", "log", "tanh", "sqrt", "erf", "transpose")},
        **{
            name: lambda x, axis, name=name: apply(f"Reduce{name.title()}", x, [axis])
            for name in ("sum", "max", "mean")
        },
    )
    feed = {f"x{i}": array for i, array in enumerate(arrays)}
    values = map(Value, feed)
    results = apply(workload.onnx[0], *values, **workload.onnx[1]) if workload.onnx else workload.function(xp, *values)
    describe = functools.partial(onnx.helper.make_tensor_value_info, elem_type=onnx.TensorProto.FLOAT)
    inputs = [describe(name, shape=array.shape) for name, array in feed.items()]
    outputs = [describe(value.name, shape=None) for value in (results if isinstance(results, tuple) else [results])]
    graph = onnx.helper.make_graph(nodes, "workload", inputs, outputs, constants)
    model = onnx.helper.make_model(graph, ir_version=10, opset_imports=[onnx.helper.make_opsetid("", 23)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry(
        "session.force_spinning_stop", "1"
    )  # or it would take a core from the next contender
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run(None, feed)


def run_copy(workload, arrays, device, threads):
    """The floor: a copy that reads and writes as many bytes, in all, as the workload's inputs and outputs hold."""
    results = workload.function(NUMPY, *arrays)
    moved = sum(array.nbytes for array in (*arrays, *(results if isinstance(results, tuple) else [results])))
    import torch

    torch.set_num_threads(threads)
    source, target = (torch.ones(moved // 8, device=device) for _ in range(2))
    return lambda: target.copy_(source)


def limit_threads(threads):
    """XLA has no setting for its threads, so the process is held to that many cores."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])


GPU_CONTENDERS = {"gkviz": run_gkviz, "torch.compile": run_torch_compile, "PyTorch": run_torch, "copy": run_copy}
CPU_CONTENDERS = GPU_CONTENDERS | {"JAX": run_jax, "ONNX Runtime": run_onnx_runtime, "NumPy": run_numpy}
