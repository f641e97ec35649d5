"""The game as one agent may hope it to be: in the best of the plausible dynamics μ + β σ η."""

import math
from collections.abc import Mapping

import numpy as np

from agent.experience import DISCOUNT
from agent.model.world import World
from agent.sac.learner import Batch, Sac
from agent.simulation import LONGEST_REHEARSAL, REHEARSED_STEPS, Rehearsal, Simulation, surviving, unroll
from agent.transitions import Transitions
from ogmarl.arrays import Array
from ogmarl.equilibrium import Equilibrium
from ogmarl.filters import ActionFilter
from ogmarl.names import derive_rng
from ogmarl.policy import Encoder, Policy
from ogmarl.spaces import Spaces
from ogmarl.topology.schema import Topology

BETA = 2
SAMPLES = 32  # of η, for a value
TRIED = 6  # of those, at each step of SAC's rollouts
STARTS = 4, 128  # the fewest and the most for a value
UNDISCOUNTED = 40  # steps in an episode, at the most
SHAKE = 0.3  # of the data's spread, around a visited state
TOLERANCE = 0.002  # of a deviation of the reward at every step
Joint = Mapping[str, Policy]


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
    errors: Array = rng.standard_normal((steps, *states.shape)) + rng.standard_normal(states.shape)
    return errors


class Hallucination(Simulation):
    """A game ends at its horizon, so here a time limit is terminal. A visited state ends with its step."""

    def __init__(
        self,
        world: World,
        own: Transitions,
        topology: Topology,
        name: str,
        spaces: Mapping[str, Spaces],
        steps: int,
        action_filter: ActionFilter,
    ) -> None:
        rng = derive_rng(topology.seed, name, "imagine", steps)
        super().__init__(world.paid.moments, own, topology.policy, rng)
        self._world, self._name, self._spaces, self._filter = world, name, spaces, action_filter
        self._safe = {agent: spaces[agent].within_bounds(given) for agent, given in topology.safe_actions.items()}
        self._etas, self._is_cautious = plausible(topology, steps, len(self.box[0])), steps == topology.steps
        self._limit = self._episode  # infinite until an episode has met its time limit
        self._horizon = int(min(self._limit, 2 * (own.time.max() + 1), LONGEST_REHEARSAL))
        if topology.policy.discount is None:
            self._discount = 1.0 if self._limit <= UNDISCOUNTED else DISCOUNT
        self._horizon_share = max(1 - self._discount, 1 / self._limit)
        self._beginnings = np.unique(own.observation[own.time == own.time.min()], axis=0)
        self._scatter = world.step_scatter()
        # Every value, of every agent, is over the same starts and the same process noise.
        common = derive_rng(topology.seed, "values", steps)
        count = int(np.clip(REHEARSED_STEPS // (len(self._etas) * self._horizon), *STARTS))
        if (self._scatter <= 1e-3 * world.moments.deviation["dynamics"]).all():
            count, self._scatter = min(count, len(self._beginnings)), 0 * self._scatter
        self._firsts = common.permutation(self._beginnings)[np.arange(count) % len(self._beginnings)]
        self._noise = np.tile(_errors(common, self._horizon, self._firsts), (len(self._etas), 1))
        self.tolerance = TOLERANCE * self._horizon * self._reward_scale
        self.opponents = Equilibrium.pure({})  # whom `batch` and `rehearse` play against

    def value(self, joint: Joint) -> float:
        """From each start the best return over the η, and the mean of those."""
        return self._play(joint)[0]

    def rehearse(self, policy: Policy) -> Rehearsal:
        values, visited = zip(
            *(self._play({**j, self._name: policy}) for _, j in self.opponents.support()), strict=True
        )
        score = self.opponents.weights @ values / (self._horizon * self._reward_scale)
        return Rehearsal(score, 0.1, 0.0, np.concatenate(visited))

    def batch(self, size: int, encoder: Encoder, sac: Sac, visited: Array, bonus: float) -> Batch:
        """Each rollout draws its opponents. Each step takes the η that the critics like best."""
        length = int(min(self._settings.rollout, self._limit))
        count, steps = math.ceil(size / length), []
        state, time = self._starts(count, visited)
        draws = self.rng.choice(len(self.opponents.weights), count, p=self.opponents.weights)

        def encoded(state: Array, time: Array) -> Array:
            return np.column_stack([encoder(state), (2 * time / self._limit - 1).astype(np.float32)])

        for noise in _errors(self.rng, length, state):
            seen = encoded(state, time)
            unit, actions = self._varied(sac.sample(seen, self.rng)), np.empty((count, self._own.spaces.action.size))
            for k, (_, joint) in enumerate(self.opponents.support()):
                own = self._spaces[self._name].from_unit(unit[draws == k])
                actions[draws == k] = self._actions(joint, state[draws == k], own)
            etas = self._etas[self.rng.permutation(len(self._etas))[:TRIED], None]
            options = self._step(state, actions, etas, noise)
            best = np.zeros(count, int)
            if len(options) > 1:
                best = np.array([sac.value(encoded(option, time + 1)) for option in options]).argmax(0)
            following = options[best, np.arange(count)]
            reward, ending = self._outcome(state, actions, following, etas[best, 0])
            over = (time + 1 >= self._limit) | (self.rng.random(count) < ending)
            # The actor trains at next states. After the last step, where they have no value, they are beginnings.
            state = np.where(over[:, None], self.rng.choice(self._beginnings, count), following)
            time = (time + 1) * ~over
            steps.append(self._batch(seen, unit, self._standardised(reward), over, encoded(state, time)))
        return self._shuffled(steps)

    def _play(self, joint: Joint) -> tuple[float, Array]:
        etas = np.repeat(self._etas, len(self._firsts), axis=0)

        def step(time: int, state: Array) -> tuple[Array, Array]:
            return (actions := self._actions(joint, state)), self._step(state, actions, etas, self._noise[time])

        steps = unroll(np.tile(self._firsts, (len(self._etas), 1)), self._horizon, step)
        rewards, taken = surviving(self._horizon, *self._outcome(*steps, np.tile(etas, (self._horizon, 1))))
        visited = np.column_stack([steps[0], np.repeat(range(self._horizon), len(etas))])
        return rewards.sum(0).reshape(len(self._etas), -1).max(0).mean(), visited[taken]

    def _actions(self, joint: Joint, state: Array, own: Array | None = None) -> Array:
        """Everyone's, side by side. An agent that has no policy takes the safe one."""
        actions = {agent: np.tile(safe, (len(state), 1)) for agent, safe in self._safe.items()}
        actions |= {agent: policy.act(state) for agent, policy in joint.items()}
        actions |= {} if own is None else {self._name: own}
        return np.hstack([self._filter(self._spaces[agent], state, action) for agent, action in actions.items()])

    def _step(self, state: Array, actions: Array, etas: Array, noise: Array) -> Array:
        doubt = self._world.step_doubt(state, actions) if etas.any() else 0.0
        return self.near_box(self._world.step(state, actions) + doubt * etas[..., :-1] + self._scatter * noise)

    def _outcome(self, state: Array, actions: Array, following: Array, etas: Array) -> tuple[Array, Array]:
        reward, ending = self._world.outcome(state, actions, following)
        if self._is_cautious:
            return self._cautious(self._world, state, actions, following, reward), ending
        return reward + etas[:, -1] * (self._world.doubt(state, actions, following) if etas.any() else 0.0), ending

    def _starts(self, count: int, visited: Array) -> tuple[Array, Array]:
        """Half from rehearsals and half from the log, and half of each shaken."""
        logged = np.column_stack([self._own.observation, self._own.time])
        starts = np.concatenate([self.rng.choice(visited, count // 2), self.rng.choice(logged, count - count // 2)])
        shake = SHAKE * self._world.moments.spread(len(self.box[0]), count, self.rng)
        shake[::2] = 0
        return self.near_box(starts[:, :-1] + shake), starts[:, -1]
