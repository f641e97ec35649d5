"""A policy as an ONNX graph, with the scaling of observations and actions inside it."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import helper

from ogmarl.contract.names import slug
from ogmarl.contract.policy import FARTHEST, Policy
from ogmarl.contract.saved import read_policy
from ogmarl.contract.spaces import Leaf
from ogmarl.contract.view import CREDIT, View
from ogmarl.errors import BadInput
from ogmarl.runtime.storage import write_atomically
from orchestrator.results.tracing import TYPES, Trace, Value


def _port(kind: str, leaf: Leaf) -> Any:
    name = ".".join(map(str, (kind, *leaf.path)))
    return helper.make_tensor_value_info(name, TYPES[leaf.dtype], ["batch", *leaf.shape])


def _state(view: View, reading: Value, memory: Value | None) -> tuple[Value, Value, Value]:
    """As `View.sense`. The memory that it returns lacks the action."""
    add, n = reading.graph.add, view.size
    reading = add("Where", add("IsInf", reading), add("Where", reading > 0.0, *view.infinite[::-1]), reading)
    if memory is None:
        return _embedded(view, reading), reading, reading

    def wrapped(change: Value) -> Value:
        return (
            change - add("Round", change / np.where(view.period > 0, view.period, np.inf)).clip(-1.0, 1.0) * view.period
        )

    last, credit, held = (memory[i * n : (i + 1) * n] for i in range(3))
    is_finite, is_known = ~add("IsNaN", reading), credit > 0.0
    reading = add("Where", is_finite, reading, held)
    change, is_near = wrapped(reading - held), abs(reading - view.centre) <= view.reach
    is_confirmed = ~is_known | (abs(wrapped(reading - last)) <= view.jump)
    is_good = is_finite & ((is_known & (abs(change) <= view.jump)) | (is_near & is_confirmed))
    change = add("Where", is_good & is_known, change, 0.0) / (credit * -1.0 + (CREDIT + 1.0))
    end = 3 * n + view.recalled
    past = add("Concat", change, memory[end : end + len(view.safe)], memory[3 * n : end], axis=1)[0 : view.recalled]
    held, credit = (
        add("Where", is_good, reading, held),
        add("Where", is_good, float(CREDIT), add("Max", credit - 1.0, 0.0)),
    )
    return (
        add("Concat", _embedded(view, held), past, axis=1),
        credit,
        add("Concat", reading, credit, held, past, axis=1),
    )


def _embedded(view: View, observation: Value) -> Value:
    if not len(view.angles):
        return observation
    add = observation.graph.add
    radians = (observation * (2 * np.pi / np.where(view.period > 0, view.period, np.inf))).cast("float32")
    sines = add("Gather", add("Sin", radians), view.angles, axis=1).cast("float64")
    return add("Concat", add("Where", view.period > 0, add("Cos", radians).cast("float64"), observation), sines, axis=1)


def _action(policy: Policy, state: Value) -> Value:
    """As `Policy.act`, in the same precisions."""
    add, encoder, low, high = state.graph.add, policy.encoder, policy.spaces.action.low, policy.spaces.action.high
    u = ((state - encoder.centre) * encoder.gain).clip(-FARTHEST, FARTHEST).cast("float32")
    waves = add("Sin", add("MatMul", u, encoder.frequencies) + encoder.phases)
    x = add("Pad", add("Concat", u, waves, axis=1), [0, 0, 0, 1], np.float32(1))
    for layer in policy.layers[:-1]:
        x = add("Relu", add("MatMul", x, layer))
    x = add("MatMul", x, policy.layers[-1])
    unit = (x if policy.is_linear else add("Tanh", x)).cast("float64")
    action: Value = (unit * ((high - low) / 2) + (low + high) / 2).clip(low, high)
    return action


def to_onnx(policy: Policy) -> bytes:
    graph, spaces, view = Trace(), policy.spaces, policy.view
    add = graph.add
    inputs = [_port("observation", leaf) for leaf in spaces.observation.leaves]
    outputs = [_port("action", leaf) for leaf in spaces.action.leaves]
    reading = add("Concat", *(add("Flatten", Value(graph, port.name)).cast("float64") for port in inputs), axis=1)
    state, credit, memory = _state(view, reading, Value(graph, "state") if view.remembers else None)
    action, start, remembered = _action(policy, state), 0, []
    if view.remembers:
        action = add("Where", add("ReduceMin", credit, axes=[1]) > 0.0, action, view.safe)
        add("Concat", memory, action - view.usual, axis=1, output="next_state")
        shape = ["batch", *view.blank().shape]
        remembered = [helper.make_tensor_value_info(name, TYPES["float64"], shape) for name in ("state", "next_state")]
    for leaf, port in zip(spaces.action.leaves, outputs, strict=True):
        part = action[start : (start := start + len(leaf.low))]
        add("Cast", add("Reshape", part, [-1, *leaf.shape]), output=port.name, to=TYPES[leaf.dtype])
    return graph.to_bytes(inputs + remembered[:1], outputs + remembered[1:])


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
