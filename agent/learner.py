"""The agent of OG-MARL and its baselines: its two policies, and which of them acts."""

from copy import deepcopy

import numpy as np

from agent.coordination import adopted, share_policies
from agent.experience import Experience
from agent.imagination import Imagination
from agent.mind import WARM_SHARE, Mind
from agent.model.joint import JointWorld
from agent.model.team import Team
from agent.model.world import World
from agent.scouting import plan_route
from agent.training import Trainee
from agent.transitions import Transitions
from agent.trimming import trim
from ogmarl.arrays import Array, Arrays
from ogmarl.policy import Policy

RANDOM, EXPLORER, EXPLOITER = "random", "explorer", "exploiter"
ACTORS = (RANDOM, EXPLORER, EXPLOITER)
WARM = 0.1  # random actions go on while the steps that they lead to are at least this novel
LONG_WARM_SHARE = 0.75  # while a small space may still hide prizes, and no trend points to them
MODEL_FREE_WARM = 1000  # steps at the most
FADED = 0.05  # below this novelty the bonus changes nothing, and the exploiter collects
BONUS = 2  # for a wholly novel step, in standard deviations of the reward


class Learner(Mind):
    roles = EXPLORER, EXPLOITER
    _actor = RANDOM
    _acting: Trainee | None = None  # a copy of the actor, which another thread can use during training
    _route: tuple[int, Array] = 0, np.zeros(0)  # the first step of a planned warm-up, and its actions in [−1, 1]

    @property
    def policy(self) -> Policy | None:
        """The one that is evaluated and saved."""
        return self._trainees[EXPLOITER].policy if EXPLOITER in self._trainees else None

    def act(self, observation: Array, step: int, episode: int) -> Array:
        if self._acting:
            return self._acting.sample(observation, self._rng("act", step))
        first, route = self._route
        return self._spaces.from_unit(route[step - first]) if 0 <= step - first < len(route) else self._wander(step)

    def improve(self, team: Team, coming: int) -> int:
        """Train on the latest fit, before `coming` more steps. Returns the number of updates."""
        assert self._fitted and self.fitted_at is not None
        (world, own), steps = self._fitted, self.fitted_at
        experience: Experience | None = None
        if isinstance(world, JointWorld):
            experience = self._train_together(team, world, own, steps)
        elif world.moments.count and self._improved != (steps, world.moments.count):
            train = self._train_on_log if self._topology.is_model_free else self._train_in_model
            experience = train(world, own, steps)
        scouts = coming and self._actor == RANDOM and self._topology.optimism.scale
        if scouts and isinstance(experience, Imagination) and experience.is_small:
            self._route = steps, plan_route(experience, coming)
        self._improved = steps, world.moments.count
        self._acting = deepcopy(self._trainees.get(self._actor))
        return experience.updates if experience else 0

    def snapshot(self) -> Arrays:
        first, route = self._route
        return super().snapshot() | {
            "actor": np.array(ACTORS.index(self._actor)),
            "first": np.array(first),
            "route": route,
        }

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self._actor = ACTORS[int(arrays["actor"])]
        if "route" in arrays:
            self._route = int(arrays["first"]), arrays["route"]
        self._acting = deepcopy(self._trainees.get(self._actor))

    def _train_on_log(self, world: World, own: Transitions, steps: int) -> Experience:
        experience = Experience(world.moments, own, self._topology.policy, self._rng("replay", steps))
        trainee = self._trainee(EXPLOITER, experience, steps)
        trainee.replay(experience, steps == self._topology.steps, self._fixed_rounds(steps))
        if not 0 < steps < min(MODEL_FREE_WARM, WARM_SHARE * self._topology.steps):
            self._actor = EXPLOITER
        return experience

    def _train_together(self, team: Team, world: JointWorld, own: Transitions, steps: int) -> Imagination | None:
        names, before = self._topology.names, deepcopy(self._trainees.get(EXPLOITER))
        world.teammates = share_policies(team, names, self._name, self.policy, self._filter)
        imagination = self._train_in_model(world, own, steps) if len(own) else None
        proposed, trained = self.policy, self._trainees.get(EXPLOITER)
        if before:  # until the team has agreed, which a fault may keep it from
            self._trainees[EXPLOITER] = before
        proposals = share_policies(team, names, self._name, proposed, self._filter)
        standing = adopted(team, names, world, proposals, imagination)
        if trained and self._name in standing:
            self._trainees[EXPLOITER] = trained
        return imagination

    def _train_in_model(self, world: World, own: Transitions, steps: int) -> Imagination:
        imagination = Imagination(world, own, self._topology.policy, self._rng("imagine", steps), self._filter)
        last, fixed = steps == self._topology.steps, self._fixed_rounds(steps)
        novelty, novelty_of_reward = imagination.novelty_anywhere()
        # Where no trend points to a prize, a trained policy hardly notices a new one, and a fresh one does.
        searching = imagination.is_small and not world.reward_has_trend and novelty_of_reward > FADED
        shifting = searching or (imagination.is_small and isinstance(world, JointWorld))  # teammates take prizes
        kept = self._exploit(EXPLOITER, imagination, steps, last, lambda _: last and shifting)
        exploiter = self._trainees[EXPLOITER]
        if last and imagination.is_small and self._topology.model.reward != "learned" and not fixed:
            exploiter.policy = trim(exploiter.policy, kept, imagination)  # a learned reward is too blurred for it
        if not last and not self._is_warming(imagination, steps, searching):
            optimism = BONUS * self._topology.optimism.scale
            self._actor = EXPLORER if optimism and novelty > FADED else EXPLOITER
            if self._actor == EXPLORER:
                self._trainee(EXPLORER, imagination, steps, searching).explore(imagination, optimism, fixed)
        return imagination

    def _is_warming(self, imagination: Imagination, steps: int, searching: bool) -> bool:
        """Data from before the run, which is fitted at step 0, takes the place of the warm-up."""
        longest = (LONG_WARM_SHARE if searching else WARM_SHARE) * self._topology.steps
        return self._actor == RANDOM and 0 < steps < longest and imagination.novelty_of_wandering() > WARM
