"""A trained policy: how it acts, and its bytes. Needs no torch."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from ogmarl import limits
from ogmarl.arrays import Array, as_array, nested, under
from ogmarl.contract.spaces import Spaces
from ogmarl.contract.view import View

FORMAT = 2  # 1 has no view
FARTHEST = 1e6  # a scaled observation is clipped to this, so that a wild reading overflows nothing


@dataclass(frozen=True)
class Encoder:
    """States to network inputs: [u, sin(u F + b), 1], with u = (o − centre) · gain near [−1, 1]."""

    centre: Array
    gain: Array
    frequencies: Array
    phases: Array

    @property
    def size(self) -> int:
        return len(self.centre) + len(self.phases) + 1

    def __call__(self, observation: Array) -> Array:
        u = ((observation - self.centre) * self.gain).clip(-FARTHEST, FARTHEST).astype(np.float32)
        one = np.ones((*u.shape[:-1], 1), np.float32)
        return np.concatenate([u, np.sin(u @ self.frequencies + self.phases), one], axis=-1)


@dataclass(frozen=True)
class Filter:
    """All that a policy's bytes hold of its action filter. Until the function is loaded, it changes nothing."""

    name: str = ""

    def __call__(self, spaces: Spaces, observation: Array, action: Array) -> Array:
        return action


@dataclass(frozen=True)
class Policy:
    """Deterministic: NumPy in, NumPy out, in the environment's own units. Takes batches too."""

    spaces: Spaces
    encoder: Encoder
    layers: tuple[Array, ...]  # ReLU between them; the encoder's constant input serves as the bias
    view: View
    filter: Filter = Filter()
    _episode: list[Array | None] = field(default_factory=list, init=False, repr=False)  # its memory, after a reset

    @property
    def is_linear(self) -> bool:
        """Then its action is clipped. That of a network goes through tanh."""
        return len(self.layers) == 1

    def reset(self) -> None:
        """Call at the start of each episode. It does nothing to a policy without memory."""
        self._episode[:] = [None]

    def __call__(self, observation: Any) -> Any:
        try:
            flat = self.spaces.observation.flatten(observation)
        except ValueError as error:
            raise ValueError(f"the observation {error}") from None
        with np.errstate(over="ignore"):
            action = self._with_memory(flat) if self.view.remembers else self._without_memory(flat)
        if not np.isfinite(action).all():
            raise ValueError("the policy has no finite action for this observation")
        return self.spaces.action.unflatten(action)

    def _without_memory(self, reading: Array) -> Array:
        if not (np.isfinite(reading).all() or np.isfinite(reading := self.view.saturated(reading)).all()):
            raise ValueError("the observation holds NaN or infinity")
        return self.act(self.view.embedded(reading))

    def _with_memory(self, reading: Array) -> Array:
        if not self._episode:
            raise RuntimeError("this policy remembers past steps, so call policy.reset() at the start of each episode")
        memory = self.view.blank(*reading.shape[:-1]) if self._episode[0] is None else self._episode[0]
        if memory.shape[:-1] != reading.shape[:-1]:
            raise ValueError(f"this episode began with a batch of shape {memory.shape[:-1]}; reset() begins another")
        action, memory = self.respond(memory, reading)
        self._episode[0] = self.view.note(memory, action)
        return action

    def respond(self, memory: Array, reading: Array) -> tuple[Array, Array]:
        """The flat action, which is the safe one while a sensor is lost, and the memory that is to note it."""
        state, credit, memory = self.view.sense(memory, reading)
        return np.where(credit.all(-1, keepdims=True), self.act(state), self.view.safe), memory

    def act(self, state: Array) -> Array:
        output = self.hidden(state) @ self.layers[-1]
        action = self.spaces.from_unit(output if self.is_linear else np.tanh(output))
        return self.filter(self.spaces, self.view.observation(state), action) if self.filter.name else action

    def hidden(self, state: Array) -> Array:
        """The input of the last layer."""
        x = self.encoder(state)
        for layer in self.layers[:-1]:
            x = np.maximum(x @ layer, 0)
        return x

    def to_bytes(self) -> bytes:
        tensors = {
            "format": np.array([FORMAT]),
            "spaces": as_array(self.spaces.model_dump_json().encode()),
            **vars(self.encoder),
            **nested({"view": self.view.arrays()}),
            **{f"layer.{i}": layer for i, layer in enumerate(self.layers)},
        }
        if self.filter.name:
            tensors["filter"] = as_array(self.filter.name.encode())
        return safetensors.numpy.save({key: np.ascontiguousarray(value) for key, value in tensors.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> Policy:
        """Raises ValueError for anything but a policy of a known format."""
        try:
            tensors = safetensors.numpy.load(data)
            if (found := tensors.pop("format").item()) not in (1, FORMAT):
                raise ValueError(f"it has format {found} and this version reads up to {FORMAT}; upgrade ogmarl")
            spaces = Spaces.model_validate_json(tensors.pop("spaces").tobytes())
            encoder = Encoder(*(tensors.pop(key) for key in ("centre", "gain", "frequencies", "phases")))
            named = Filter(bytes(tensors.pop("filter", b"")).decode())
            view = View.plain(spaces) if found == 1 else View.from_arrays(under("view", tensors))
            layers = tuple(tensors[f"layer.{i}"] for i in range(sum(not key.startswith("view/") for key in tensors)))
            if not 0 <= view.steps <= limits.MEMORY:
                raise ValueError(f"it is damaged (it would remember {view.steps} steps)")
            policy = cls(spaces, encoder, layers, view, named)
            with np.errstate(all="ignore"):
                first, _ = policy.respond(view.blank(), np.zeros(spaces.observation.size))
                is_sound = np.isfinite(first + policy.act(np.zeros(view.present + view.recalled))).all()
        except (SafetensorError, LookupError, TypeError) as error:
            raise ValueError(f"it is damaged ({error})") from None
        if not is_sound:
            raise ValueError("it is damaged (its actions are NaN)")
        return policy
