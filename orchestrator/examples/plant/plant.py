"""Carts on rails, each of which must stop at the middle. They move with wall time, whether or not anybody steps."""

import time
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

Array = NDArray[np.float64]
RAIL, FORCE, DRAG = 2.0, 4.0, 2.0  # m to each end, N on a mass of 1 kg, 1/s
HORIZON = 50


def keep_off_the_ends(observation: Array, action: Array) -> Array:
    """For a batch. A cart that would coast into the last half metre is pushed back."""
    position, speed, force = observation.T
    coasts_to = (position + (speed + 0.2 * force) / DRAG)[:, None]
    return np.where(np.abs(coasts_to) > RAIL - 0.5, -FORCE * np.sign(coasts_to), action)


class Carts(ParallelEnv[str, Array, Array]):
    def __init__(self, count: int = 4, reset_seconds: float = 1.0) -> None:
        """Connect to the hardware here."""
        self.possible_agents, self.reset_seconds = [f"agent_{i}" for i in range(count)], reset_seconds
        self.carts, self.measured = np.zeros((count, 3)), time.monotonic()

    def observation_space(self, agent: str) -> Any:
        """Position, speed, and the force that is being held. An action takes effect a tick after its observation."""
        high = np.array([RAIL, FORCE / DRAG, FORCE])
        return Box(-high, high, dtype=np.float64)

    def action_space(self, agent: str) -> Any:
        return Box(-FORCE, FORCE, (1,), np.float64)

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Array], dict[str, Any]]:
        """Stop the motors, and return once somebody has put the carts back."""
        self.carts[:] = 0
        time.sleep(self.reset_seconds)
        self.carts[:, 0] = np.random.default_rng(seed).uniform(-1.4, 1.4, len(self.carts))
        self.agents, self.steps, self.measured = list(self.possible_agents), 0, time.monotonic()
        return dict(zip(self.agents, self.carts.copy(), strict=True)), {}

    def step(self, actions: dict[str, Array]) -> tuple[Any, Any, Any, Any, Any]:
        """Read the sensors, send the commands, and return at once. The server keeps the time."""
        self._measure()
        names = self.possible_agents
        self.carts[:, 2] = [actions[name][0] for name in names]
        self.steps += 1
        over = self.steps >= HORIZON
        self.agents = [] if over else names
        observations = dict(zip(names, self.carts.copy(), strict=True))
        rewards = {name: -(cart[0] ** 2) - 0.002 * cart[2] ** 2 for name, cart in observations.items()}
        return observations, rewards, dict.fromkeys(names, False), dict.fromkeys(names, over), {}

    def close(self) -> None:
        """Disconnect here. The last step has had the safe action."""

    def _measure(self) -> None:
        """The physics, which real carts do by themselves."""
        seconds, self.measured = time.monotonic() - self.measured, time.monotonic()
        position, speed, force = self.carts.T
        excess, faded = speed - force / DRAG, 1 - np.exp(-DRAG * seconds)
        position[:] = np.clip(position + force / DRAG * seconds + excess * faded / DRAG, -RAIL, RAIL)
        speed -= excess * faded
