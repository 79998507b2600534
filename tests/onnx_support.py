"""Making ONNX models, and running them in gkviz and in ONNX Runtime."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import gkviz
from tests.support import assert_close


def read(model, sizes=None):
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder, "model.onnx"))
        return gkviz.load(path, sizes)


def value(name, shape=None, dtype="float32"):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def node(op, inputs, outputs, **attributes):
    """Names are separated by spaces, and `_` is an input that is left out."""
    return helper.make_node(op, [name.strip("_") for name in inputs.split()], outputs.split(), **attributes)


def graph(nodes, inputs, outputs, weights=None):
    """An output that is given by name alone has no declared type."""
    results = [helper.make_empty_tensor_value_info(one) if isinstance(one, str) else one for one in outputs]
    tensors = [numpy_helper.from_array(np.asarray(array), name) for name, array in (weights or {}).items()]
    return helper.make_graph(nodes, "graph", inputs, results, tensors)


def opsets(version):
    return [helper.make_opsetid("", version), helper.make_opsetid("local", 1)]


def model(nodes, inputs, outputs, weights=None, opset=18, functions=()):
    body = graph(nodes, inputs, outputs, weights)
    return helper.make_model(body, opset_imports=opsets(opset), functions=functions, ir_version=10)


def run_in_onnx_runtime(model_or_path, inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    source = model_or_path.SerializeToString() if isinstance(model_or_path, onnx.ModelProto) else model_or_path
    session = onnxruntime.InferenceSession(source, options)
    return session.run(None, {one.name: inputs[one.name] for one in session.get_inputs()})


def assert_matches_onnx_runtime(source, program, inputs=None, device="cpu"):
    inputs = program.random_inputs() if inputs is None else inputs
    expected = run_in_onnx_runtime(source, inputs)
    for results in (gkviz.evaluate(program, inputs), gkviz.compile(program, verify=True).run(inputs, device)):
        for actual, wanted in zip(results, expected, strict=True):
            assert_close(actual, wanted)


def ops(program):
    return [step.op or "call" for step in program.module.steps.values()]
