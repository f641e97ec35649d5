"""One agent's view of the world, in the environment's units: the pooled model and a private correction."""

import numpy as np

from agent.data.transitions import Transitions
from agent.model.gp.basis import Basis
from agent.model.gp.evidence import best_noise
from agent.model.gp.features import Linear
from agent.model.gp.posterior import Posterior
from agent.model.gp.statistics import Statistics
from agent.model.heads import training_set
from agent.model.moments import reciprocal
from agent.model.pool import PooledModel
from ogmarl.arrays import Array
from ogmarl.tasks import RewardFunction

# A private correction is kept if it leaves less than this share of the pooled model's squared error.
CORRECTION_LEAVES = 0.8
RIPPLE = 0.1  # below this fitted chance of terminating, its reward is drawn towards that of all terminations
UNTRUSTED, TRUSTED = 0.5, 0.85  # of the support's mean
ROUGH, ROUGHER = 0.003, 0.2  # of a change's variance, and of the noise
SURE = 1e-6  # a variance, in the output's own, that is not worth exploring even where there is no noise


class World:
    """`paid` is the pool of the reward and termination, if that is another, over some `columns` of the observation."""

    def __init__(
        self,
        pooled: PooledModel,
        own: Transitions,
        known_reward: RewardFunction | None,
        paid: PooledModel | None = None,
        columns: list[int] | slice = slice(None),
    ) -> None:
        self.moments, self.paid, self.columns = pooled.moments, paid or pooled, columns
        self._heads, self._known_reward = {**pooled.heads, **self.paid.heads}, known_reward
        self._scales = {"dynamics": self.moments, "reward": self.paid.moments, "ending": self.paid.moments}
        self.spaces, self._support = own.spaces, pooled.support
        self.view = own.view
        self.is_wary = False  # of risks that the data cannot rule out
        self._correction: Posterior | None = None
        self._corrected = np.zeros(self.view.size, bool)
        self.difference = 0.0  # how far this agent's dynamics lie from its group's, in standard deviations
        self.reward_moments, reward = self.paid.moments, self._heads.get("reward")
        self.reward_has_trend = bool(reward and any(block.has_trend for block in reward.basis.blocks))
        self.has_dynamics = "dynamics" in self._heads
        self.is_rough = False  # whether the dynamics have more detail than the basis holds, as contacts do
        if dynamics := self._heads.get("dynamics"):
            self.is_rough = bool(dynamics.left_out.mean() > ROUGH + ROUGHER * dynamics.noise.mean())
            self._fit_correction(own)

    def step(self, observation: Array, action: Array) -> Array:
        """The mean of the next observation."""
        x = np.concatenate([observation, action], axis=1)
        change = self._standard_mean("dynamics", x)
        if self._correction:
            change += self._correction.mean(x) * self._corrected
        return self.view.advanced(observation, action, self._in_units("dynamics", change))

    def step_deviation(self, observation: Array, action: Array) -> Array:
        """The standard deviation of an observed next observation around `step`."""
        x = np.concatenate([observation, action], axis=1)
        variance = self._heads["dynamics"].observed_variance(x, ~self._corrected)
        if self._correction:
            variance += self._corrected * self._correction.observed_variance(x)
        return np.sqrt(variance) * self.moments.deviation["dynamics"]

    def step_doubt(self, observation: Array, action: Array) -> Array:
        """The standard deviation of `step` itself, without the noise."""
        if not self.has_dynamics:
            return np.zeros((len(observation), self.view.size))
        return self._deviation("dynamics", np.concatenate([observation, action], axis=1))

    def step_scatter(self) -> Array:
        """The standard deviation of the process noise."""
        deviation: Array = self.moments.deviation["dynamics"]
        return deviation * np.sqrt(self._heads["dynamics"].scatter) if self.has_dynamics else deviation

    def outcome(self, observation: Array, action: Array, next_observation: Array) -> tuple[Array, Array]:
        """The expected reward, and the chance that the step terminates."""
        x = self._inputs("reward", observation, action, next_observation)
        ended, paid = self._in_units("ending", self._standard_mean("ending", x)).T
        chance = self.paid.calibration(ended, self.is_wary)
        running = self.running_reward(observation, action, next_observation)
        if self._known_reward:
            return running, chance
        share, total = self.paid.moments.mean["ending"]
        usual = total / share if share else 0.0
        final = usual + (paid - usual * ended) / np.maximum(ended, RIPPLE)
        return (1 - chance) * running + chance * final, chance

    def running_reward(self, observation: Array, action: Array, next_observation: Array) -> Array:
        """Of a step that does not terminate."""
        if self._known_reward and len(action):
            seen = self.view.observation
            return self._known_reward(seen(observation), action, seen(next_observation))
        x = self._inputs("reward", observation, action, next_observation)
        return self._in_units("reward", self._standard_mean("reward", x))[:, 0]

    def leverage(self, head: str, data: Transitions) -> Array:
        x = self._inputs(head, data.observation, data.action, data.next_observation)
        return self._heads[head].leverage(x) if head in self._heads else np.zeros((len(data), 1))

    def doubt(self, observation: Array, action: Array, next_observation: Array) -> Array | float:
        """The standard deviation of a reward with a trend, which can extrapolate wildly."""
        if not self.reward_has_trend:
            return 0.0
        return self._deviation("reward", self._inputs("reward", observation, action, next_observation))[:, 0]

    def trust(self, observation: Array, action: Array) -> Array | None:
        """How near the data a step lies, from 0 to 1, if no real step is to correct the model."""
        if not self._support:
            return None
        near = self._support.mean(np.concatenate([observation, action], axis=1))[:, 0]
        trust: Array = np.clip((near - UNTRUSTED) / (TRUSTED - UNTRUSTED), 0, 1)
        return trust

    def ignorance(self, observation: Array, action: Array, next_observation: Array) -> tuple[Array, Array]:
        """var/σ² of the least known change in the observation, and of the reward. A step teaches much above 1."""
        ratios = {
            name: (head.variance(x, head.basis.strictness) / (head.noise + SURE)).max(1)
            for name, head, x in self._explored(observation, action, next_observation)
        }
        return ratios.get("dynamics", np.zeros(len(action))), ratios.get("reward", np.zeros(len(action)))

    def unknowns(self, observation: Array, action: Array, next_observation: Array) -> Array:
        """A row for each step. Inner products of rows are covariances over σ², of the dynamics plus the reward."""
        heads = self._explored(observation, action, next_observation)
        return np.hstack([action[:, :0], *(head.factor(x, SURE) for _, head, x in heads)])

    def _explored(self, *step: Array) -> list[tuple[str, Posterior, Array]]:
        return [(n, self._heads[n], self._inputs(n, *step)) for n in ("dynamics", "reward") if n in self._heads]

    def _inputs(self, head: str, observation: Array, action: Array, next_observation: Array) -> Array:
        columns = slice(None) if head == "dynamics" else self.columns
        return np.concatenate([observation[:, columns], action, next_observation[:, columns]], axis=1)

    def _deviation(self, name: str, x: Array) -> Array:
        head = self._heads[name]
        return np.sqrt(head.variance(x, head.basis.strictness)) * self._scales[name].deviation[name]

    def _standard_mean(self, head: str, x: Array) -> Array:
        if head in self._heads:
            return self._heads[head].mean(x)
        return np.zeros((len(x), len(self._scales[head].mean[head])))

    def _in_units(self, head: str, standard: Array) -> Array:
        values: Array = self._scales[head].mean[head] + self._scales[head].deviation[head] * standard
        return values

    def _fit_correction(self, own: Transitions) -> None:
        """A linear model of what the pooled mean gets wrong for this agent, such as its own motor gains."""
        x, y = training_set("dynamics", own, self.moments)
        causes = list(range(own.spaces.observation.size + own.spaces.action.size))
        if len(x) < 3 * (len(causes) + 1):
            return
        residual = y - self._heads["dynamics"].mean(x)
        scales = self.moments.mean["inputs"], reciprocal(self.moments.deviation["inputs"])
        basis = Basis(*scales, (Linear(causes),), {"log_weights": np.zeros(1)})
        statistics = Statistics.of(basis, x, residual)
        correction = Posterior(basis, statistics, best_noise(statistics))
        error = (residual * residual).mean(0)
        self._corrected = correction.noise < CORRECTION_LEAVES * error
        if self._corrected.any():
            self._correction = correction
            self.difference = float(np.sqrt((error - correction.noise)[self._corrected].max()))
