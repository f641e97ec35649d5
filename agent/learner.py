"""One agent's mind: its model, its two policies, and which of them acts. It knows no socket and no disk."""

from collections.abc import Mapping
from copy import deepcopy

import numpy as np
from scipy.special import erf

from agent.imagination import FEW_DIMENSIONS, Imagination
from agent.model.heads import DEFAULT_KERNELS
from agent.model.kernel import Kernel
from agent.model.pool import Pool
from agent.model.quality import assess
from agent.model.team import Team
from agent.model.world import World
from agent.training import Trainee
from agent.transitions import Transitions
from ogmarl.arrays import Array, Arrays, nested, under
from ogmarl.groups import find_groups
from ogmarl.names import derive_rng
from ogmarl.policy import Policy
from ogmarl.spaces import Spaces
from ogmarl.tasks import RewardFunction, load_task
from ogmarl.topology.schema import Topology
from ogmarl.v1.control_pb2 import FitReport, Quality

RANDOM, EXPLORER, EXPLOITER = "random", "explorer", "exploiter"
ACTORS = (RANDOM, EXPLORER, EXPLOITER)
WARM = 0.1  # random actions go on while the steps that they lead to are at least this novel
WARM_SHARE = 0.25  # and for at most this share of the run
LONG_WARM_SHARE = 0.75  # while a small space may still hide prizes, and no trend points to them
HOLDS = (1, 3, 8)  # steps for which each part of a random action lasts
FADED = 0.05  # below this novelty the bonus changes nothing, and the exploiter collects
BONUS = 2  # for a wholly novel step, in standard deviations of the reward


class Learner:
    def __init__(
        self, topology: Topology, name: str, spaces: Mapping[str, Spaces], known_reward: RewardFunction | None
    ) -> None:
        self._topology, self._name, self._spaces, self._known_reward = (
            topology,
            name,
            spaces[name],
            known_reward,
        )
        task = load_task(topology.env.id)
        terms = {**DEFAULT_KERNELS, **(task.kernels if task else {})}
        if known_reward:
            del terms["reward"]
        self._groups = find_groups(topology, spaces)
        self._pools = [
            Pool({head: Kernel(terms[head], group.spaces) for head in terms}, topology.model.points)
            for group in self._groups
        ]
        self._trainees: dict[str, Trainee] = {}
        self._actor = RANDOM
        self._acting: Trainee | None = None  # a copy of the actor, which another thread can use during training
        self._fitted: tuple[int, World, Transitions] | None = None  # at which step, and on which of its own data
        self._improved = (
            0,
            0,
        )  # the step, and the size of the model, that the policies were last trained for
        self._quality = Quality()

    def act(self, observation: Array, step: int) -> Array:
        if self._acting:
            return self._acting.sample(observation, self._rng("act", step))
        # Uniform at each step, but persistent in time: white noise would only shake a body on the spot.
        size = self._spaces.action.size
        noise = sum(self._rng("wander", hold, step // hold).standard_normal(size) for hold in HOLDS)
        return self._spaces.from_unit(erf(noise / np.sqrt(2 * len(HOLDS))))

    def fit(self, team: Team, own: Transitions, steps: int) -> FitReport:
        """Agree with the team on every group's model, and keep this agent's."""
        if self._fitted and self._fitted[0] < steps:
            self._quality = assess(self._fitted[1], own[len(self._fitted[2]) :])
        self._fitted = None  # its matrices make room for the new ones
        for group, pool in zip(self._groups, self._pools, strict=True):
            member = self._name in group.members
            data = own if member else Transitions(group.spaces, np.zeros((0, Transitions.width(group.spaces))))
            pooled = pool.fit(team, data, lambda *purpose: self._rng(*purpose, steps))
            if member:
                world = World(pooled, own, self._known_reward)
        self._fitted = steps, world, own
        return FitReport(
            quality=self._quality,
            pooled=world.moments.count,
            logged=len(own),
            difference=world.difference,
        )

    def improve(self, steps: int) -> Policy | None:
        """Train on the model that was fitted at this step, unless that is done. Returns the exploiter's policy."""
        if self._fitted and self._fitted[0] == steps and len(self._fitted[2]):
            _, world, own = self._fitted
            if self._improved != (steps, world.moments.count):
                self._train(Imagination(world, own, self._rng("imagine", steps)), steps)
                self._improved = steps, world.moments.count
        return self._trainees[EXPLOITER].policy if self._trainees else None

    def snapshot(self) -> Arrays:
        arrays = {"actor": np.array(ACTORS.index(self._actor))}
        for i, pool in enumerate(self._pools):
            arrays |= nested(f"pool.{i}", pool.snapshot())
        for role, trainee in self._trainees.items():
            arrays |= nested(role, trainee.snapshot())
        return arrays

    def restore(self, arrays: Arrays) -> None:
        self._actor = ACTORS[int(arrays["actor"])]
        for i, pool in enumerate(self._pools):
            pool.restore(under(f"pool.{i}", arrays))
        for role in (EXPLOITER, EXPLORER):
            if saved := under(role, arrays):
                self._trainees[role] = Trainee.restored(self._spaces, self._topology.policy, saved)
        self._acting = deepcopy(self._trainees.get(self._actor))

    def _train(self, imagination: Imagination, steps: int) -> None:
        last = steps == self._topology.steps
        novelty, novelty_of_reward = imagination.novelty_anywhere()
        # A trained policy hardly notices a prize that the model has newly found, and a fresh one does.
        blind = not imagination.world.reward_has_trend
        afresh = blind and novelty_of_reward > FADED and imagination.dimensions <= FEW_DIMENSIONS
        exploiter = self._trainee(EXPLOITER, imagination, steps)
        kept = exploiter.exploit(imagination, last)
        if last and afresh:
            rival = self._trainee(EXPLOITER, imagination, steps, afresh=True)
            if kept.gain_over(rival.exploit(imagination, last)) > 0:
                self._trainees[EXPLOITER] = exploiter

        warming = self._actor == RANDOM and steps < (LONG_WARM_SHARE if afresh else WARM_SHARE) * self._topology.steps
        if last or (warming and imagination.novelty_of_wandering() > WARM):
            return
        optimism = BONUS * self._topology.optimism.scale
        self._actor = EXPLORER if optimism and novelty > FADED else EXPLOITER
        if self._actor == EXPLORER:
            self._trainee(EXPLORER, imagination, steps, afresh).explore(imagination, optimism)
        self._acting = deepcopy(self._trainees[self._actor])

    def _trainee(self, role: str, imagination: Imagination, steps: int, afresh: bool = False) -> Trainee:
        """Also begun afresh if the observations have outgrown the scaling of its inputs."""
        if afresh or role not in self._trainees or not self._trainees[role].covers(imagination.box):
            rng = self._rng(role, steps, afresh)
            self._trainees[role] = Trainee(self._spaces, self._topology.policy, imagination.box, rng)
        return self._trainees[role]

    def _rng(self, *purpose: str | int) -> np.random.Generator:
        return derive_rng(self._topology.seed, self._name, *purpose)
