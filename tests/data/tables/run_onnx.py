"""For environment.yml's Python: checks MODEL, and saves its outputs for IN.npy as OUT.npy."""

import sys

import numpy as np
import onnx
import onnxruntime

# Each is in the table of standard ONNX operations in OpenVINO's documentation.
IN_OPENVINO = {
    *("Add", "AveragePool", "Cast", "Concat", "Conv", "Div", "Elu", "Equal", "Erf", "Flatten"),
    *("Floor", "Gather", "Greater", "Identity", "IsNaN", "LeakyRelu", "Less", "MatMul", "Max"),
    *("MaxPool", "Min", "Mul", "Or", "ReduceMean", "Relu", "Reshape", "Sigmoid", "Sin", "Softmax"),
    *("Softplus", "Sqrt", "Sub", "Sum", "Tanh", "Where"),
}

path, source, destination = sys.argv[1:]
model = onnx.load(path)
onnx.checker.check_model(model, full_check=True)
assert {node.domain for node in model.graph.node} == {""}
assert {node.op_type for node in model.graph.node} <= IN_OPENVINO
assert [value.name for value in (*model.graph.input, *model.graph.output)] == ["input", "output"]

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(path, options)
rows = np.load(source)
(outputs,) = session.run(None, {"input": rows})
assert session.run(None, {"input": rows[:1]})[0].shape == outputs[:1].shape
np.save(destination, outputs)
