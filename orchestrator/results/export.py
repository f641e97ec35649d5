"""A policy as an ONNX graph, with the scaling of observations and actions inside it."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, checker, helper, numpy_helper

from ogmarl.contract.names import slug
from ogmarl.contract.policy import FARTHEST, Policy
from ogmarl.contract.saved import read_policy
from ogmarl.contract.spaces import Leaf
from ogmarl.errors import BadInput
from ogmarl.runtime.storage import write_atomically

OPSET, IR_VERSION = 17, 8  # old enough for the runtimes that robots ship with
TYPES = {"float32": TensorProto.FLOAT, "float64": TensorProto.DOUBLE}


def _port(kind: str, leaf: Leaf) -> Any:
    name = ".".join(map(str, (kind, *leaf.path)))
    return helper.make_tensor_value_info(name, TYPES[leaf.dtype], ["batch", *leaf.shape])


def to_onnx(policy: Policy) -> bytes:
    """The same arithmetic as `Policy.act`, in the same precisions."""
    encoder, spaces = policy.encoder, policy.spaces
    nodes: list[Any] = []
    constants: list[Any] = []

    def add(operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Inputs are the names of earlier values, or constants."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(constants)}"))
            names.append(value if isinstance(value, str) else constants[-1].name)
        output = output or f"v{len(nodes)}"
        nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    inputs = [_port("observation", leaf) for leaf in spaces.observation.leaves]
    outputs = [_port("action", leaf) for leaf in spaces.action.leaves]

    parts = [add("Cast", add("Flatten", port.name), to=TensorProto.DOUBLE) for port in inputs]
    scaled = add("Mul", add("Sub", add("Concat", *parts, axis=1), encoder.centre), encoder.gain)
    u = add("Cast", add("Min", add("Max", scaled, -FARTHEST), FARTHEST), to=TensorProto.FLOAT)
    waves = add("Sin", add("Add", add("MatMul", u, encoder.frequencies), encoder.phases))
    x = add("Pad", add("Concat", u, waves, axis=1), [0, 0, 0, 1], np.float32(1))
    for layer in policy.layers[:-1]:
        x = add("Relu", add("MatMul", x, layer))
    unit = add("Cast", add("Tanh", add("MatMul", x, policy.layers[-1])), to=TensorProto.DOUBLE)
    low, high = spaces.action.low, spaces.action.high
    action = add("Min", add("Max", add("Add", add("Mul", unit, (high - low) / 2), (low + high) / 2), low), high)

    start = 0
    for leaf, port in zip(spaces.action.leaves, outputs, strict=True):
        part = add("Slice", action, [start], [start := start + len(leaf.low)], [1])
        add("Cast", add("Reshape", part, [-1, *leaf.shape]), output=port.name, to=TYPES[leaf.dtype])
    model = helper.make_model(
        helper.make_graph(nodes, "policy", inputs, outputs, constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="ogmarl",
    )
    checker.check_model(model)
    return bytes(model.SerializeToString())


def export(run: Path, name: str, draw: int, unfiltered: bool) -> Path:
    policy = read_policy(run, name, draw)
    if (needed := policy.filter.name) and not unfiltered:
        raise BadInput(
            f"the policies are safe only behind the action filter {needed}, which ONNX cannot hold; "
            "use load_policy, or give --unfiltered and apply the filter to every action yourself"
        )
    path = run / "onnx" / f"{slug(name)}{f'.draw-{draw}' * bool(draw)}{'.unfiltered' * bool(needed)}.onnx"
    write_atomically(path, to_onnx(policy))
    return path
