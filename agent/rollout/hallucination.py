"""The game as one agent may hope it to be: in the best of the plausible dynamics μ + β σ η."""

import math
from collections.abc import Mapping

import numpy as np

from agent.data.transitions import Transitions
from agent.rollout.experience import Batch
from agent.rollout.simulation import LONGEST_SCORED, SCORED_STEPS, ActorCritic, Score, Simulation
from agent.rollout.steps import WorldModel, rollout, stacked, surviving
from agent.seat import Seat
from ogmarl.arrays import Array
from ogmarl.contract.equilibrium import Equilibrium
from ogmarl.contract.names import derive_rng
from ogmarl.contract.policy import Encoder, Policy
from ogmarl.contract.topology import Topology

BETA = 2
SAMPLES = 32  # of η, for a value
TRIED = 6  # of those, at each step of SAC's rollouts
STARTS = 4, 128  # the fewest and the most for a value
SHAKE = 0.3  # of the data's spread, around a visited state
TOLERANCE = 0.002  # of a deviation of the reward at every step
JointPolicy = Mapping[str, Policy]


def plausible(topology: Topology, steps: int, size: int) -> Array:
    """Rows of β η, for the state's `size` numbers and then the reward. All agents draw the same.

    The equilibrium that is left at the end is the mean's, since a deployed policy should not seek the unknown.
    """
    rng, optimism = derive_rng(topology.seed, "eta", steps), topology.optimism
    if optimism.method == "mean" or not optimism.scale or steps == topology.steps:
        return np.zeros((1, size + 1))
    if optimism.method == "thompson":
        return optimism.scale * rng.standard_normal((1, size + 1))
    eta = rng.uniform(-1, 1, (SAMPLES, size + 1))
    eta[0], eta[:, -1] = 0, 1  # the mean is plausible, and of the rewards the highest is always the best
    return BETA * optimism.scale * eta


def _errors(rng: np.random.Generator, steps: int, states: Array) -> Array:
    """In deviations of the fitted noise. That may be chance, or the model's own error, which lasts. Both are drawn."""
    return rng.standard_normal((steps, *states.shape)) + rng.standard_normal(states.shape)


class Hallucination(Simulation):
    """A game ends at its horizon, so here a time limit is terminal. A visited state ends with its step."""

    ends_at_limit = True

    def __init__(self, world: WorldModel, own: Transitions, seat: Seat, steps: int) -> None:
        topology, name, spaces = seat.topology, seat.name, seat.spaces
        rng = derive_rng(topology.seed, name, "imagine", steps)
        super().__init__(world.reward_moments, own, topology.policy, rng)
        self.world, self._name, self._spaces, self._filter = world, name, spaces, seat.filter
        self._safe = {agent: spaces[agent].within_bounds(given) for agent, given in topology.safe_actions.items()}
        self._etas, self._is_cautious = plausible(topology, steps, len(self.box[0])), steps == topology.steps
        self._limit = self._episode  # infinite until an episode has met its time limit
        self._horizon = int(min(self._limit, 2 * (own.time.max() + 1), LONGEST_SCORED))
        self._beginnings = np.unique(own.observation[own.time == own.time.min()], axis=0)
        self._scatter = world.step_scatter()
        # Every value, of every agent, is over the same starts and the same process noise.
        common = derive_rng(topology.seed, "values", steps)
        count = int(np.clip(SCORED_STEPS // (len(self._etas) * self._horizon), *STARTS))
        if (self._scatter <= 1e-3 * world.moments.deviation["dynamics"]).all():
            count, self._scatter = min(count, len(self._beginnings)), 0 * self._scatter
        self._firsts = common.permutation(self._beginnings)[np.arange(count) % len(self._beginnings)]
        self._noise = np.tile(_errors(common, self._horizon, self._firsts), (len(self._etas), 1))
        self.tolerance = TOLERANCE * self._horizon * self._reward_scale
        self.opponents = Equilibrium.pure({})  # whom `batch` and `evaluate` play against

    def value(self, joint: JointPolicy) -> float:
        """From each start the best return over the η, and the mean of those."""
        return self._play(joint)[0]

    def score(self, policy: Policy) -> Score:
        values, visited = zip(
            *(self._play({**j, self._name: policy}) for _, j in self.opponents.support()), strict=True
        )
        score = self.opponents.weights @ values / (self._horizon * self._reward_scale)
        return Score(score, 0.1, 0.0, np.concatenate(visited))

    def batch(self, size: int, encoder: Encoder, sac: ActorCritic, visited: Array, bonus: float) -> Batch:
        """Each rollout draws its opponents. Each step takes the η that the critics like best."""
        length = int(min(self._settings.rollout, self._limit))
        count, steps = math.ceil(size / length), []
        state, time = self._starts(count, visited)
        draws = self.rng.choice(len(self.opponents.weights), count, p=self.opponents.weights)

        def encoded(state: Array, time: Array) -> Array:
            return np.column_stack([encoder(state), (2 * time / self._limit - 1).astype(np.float32)])

        seen, errors = encoded(state, time), _errors(self.rng, length, state)
        unit = eta = np.zeros(0)  # of the current step

        def act(_: int, state: Array) -> Array:
            nonlocal unit
            unit, actions = self._varied(sac.sample(seen, self.rng)), np.empty((count, self._own.spaces.action.size))
            for k, (_weight, joint) in enumerate(self.opponents.support()):
                own = self._spaces[self._name].from_unit(unit[draws == k])
                actions[draws == k] = self._actions(joint, state[draws == k], own)
            return actions

        def hope(step: int, state: Array, actions: Array, mean: Array) -> Array:
            nonlocal eta
            etas = self._etas[self.rng.permutation(len(self._etas))[:TRIED], None]
            options = np.clip(self._moved(state, actions, mean, etas, errors[step]), self.reach[0], self.reach[1])
            best = np.zeros(count, int)
            if len(options) > 1:
                best = np.array([sac.value(encoded(option, time + 1)) for option in options]).argmax(0)
            eta = etas[best, 0]
            return np.take_along_axis(options, best[None, :, None], 0).squeeze(0)

        for before, actions, following in rollout(self.world, state, length, self.reach, act, hope):
            reward, ending = self._outcome(before, actions, following, eta)
            over = (time + 1 >= self._limit) | (self.rng.random(count) < ending)
            # The actor trains at next states. After the last step, where they have no value, they are beginnings.
            following[over], time = self.rng.choice(self._beginnings, count)[over], (time + 1) * ~over
            steps.append(self._batch(seen, unit, self._standardised(reward), over, seen := encoded(following, time)))
        return self._shuffled(steps)

    def _play(self, joint: JointPolicy) -> tuple[float, Array]:
        etas = np.repeat(self._etas, len(self._firsts), axis=0)

        def hope(time: int, state: Array, actions: Array, mean: Array) -> Array:
            return self._moved(state, actions, mean, etas, self._noise[time])

        firsts = np.tile(self._firsts, (len(self._etas), 1))
        steps = stacked(
            rollout(self.world, firsts, self._horizon, self.reach, lambda _, s: self._actions(joint, s), hope)
        )
        rewards, taken = surviving(self._horizon, *self._outcome(*steps, np.tile(etas, (self._horizon, 1))))
        visited = np.column_stack([steps[0], np.repeat(range(self._horizon), len(etas))])
        return rewards.sum(0).reshape(len(self._etas), -1).max(0).mean(), visited[taken]

    def _actions(self, joint: JointPolicy, state: Array, own: Array | None = None) -> Array:
        """Everyone's, side by side. An agent that has no policy takes the safe one."""
        actions = {agent: np.tile(safe, (len(state), 1)) for agent, safe in self._safe.items()}
        actions |= {agent: policy.act(state) for agent, policy in joint.items()}
        actions |= {} if own is None else {self._name: own}
        return np.hstack([self._filter(self._spaces[agent], state, action) for agent, action in actions.items()])

    def _moved(self, state: Array, actions: Array, mean: Array, etas: Array, noise: Array) -> Array:
        doubt = self.world.step_doubt(state, actions) if etas.any() else 0.0
        moved: Array = mean + doubt * etas[..., :-1] + self._scatter * noise
        return moved

    def _outcome(self, state: Array, actions: Array, following: Array, etas: Array) -> tuple[Array, Array]:
        reward, ending = self.world.outcome(state, actions, following)
        if self._is_cautious:
            return self._cautious(state, actions, following, reward), ending
        return reward + etas[:, -1] * (self.world.doubt(state, actions, following) if etas.any() else 0.0), ending

    def _starts(self, count: int, visited: Array) -> tuple[Array, Array]:
        """Half from scored episodes and half from the log, and half of each shaken."""
        logged = np.column_stack([self._own.observation, self._own.time])
        starts = np.concatenate([self.rng.choice(visited, count // 2), self.rng.choice(logged, count - count // 2)])
        shake = SHAKE * self.world.moments.spread(len(self.box[0]), count, self.rng)
        shake[::2] = 0
        return np.clip(starts[:, :-1] + shake, self.reach[0], self.reach[1]), starts[:, -1]
