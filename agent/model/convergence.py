"""The paper's experiment on consensus: plain averaging of one GP's natural parameters, in memory."""

import numpy as np

from agent.model.gp.basis import Basis
from agent.model.gp.evidence import best_noise
from agent.model.gp.features import InducingPoints
from agent.model.gp.posterior import Posterior
from agent.model.gp.statistics import Statistics
from ogmarl.arrays import Array
from ogmarl.contract.plans import Plan


class Convergence:
    """Each agent has inputs in [−1, 1] and outputs. All share inducing points, and the central model's noise."""

    def __init__(self, data: list[tuple[Array, Array]], points: Array, lengthscale: float) -> None:
        width = points.shape[1]
        theta = {"log_weights": np.zeros(1), "points.0": points, "log_lengths.0": np.full(width, np.log(lengthscale))}
        self._basis = Basis(np.zeros(width), np.ones(width), (InducingPoints("rbf", list(range(width))),), theta)
        self._own = np.stack([Statistics.of(self._basis, x, y).pack() for x, y in data])
        self._central = self._unpack(self._own.sum(0))
        self._noise = best_noise(self._central, self._basis.strictness)

    def errors(self, plan: Plan) -> list[float]:
        """Before the plan and after each round: the largest ‖Λᵢ − Λ‖_F over the agents (eq. 73), over ‖Λ‖_F.

        Λ = I/s² + ΦᵀΦ/σ² is the central precision, of the first output.
        """
        (noise, signal), gram = self._noise[:, 0], self._central.gram
        size = np.linalg.norm(np.eye(len(gram)) * noise / signal + gram)
        return [
            float(max(np.linalg.norm(self._unpack(vector).gram - gram) for vector in vectors) / size)
            for vectors in self._after_each_round(plan)
        ]

    def predict(self, plan: Plan | None, x: Array) -> tuple[Array, Array]:
        """The first agent's mean and deviation after the plan, or with none the central model's."""
        statistics = self._unpack(self._after_each_round(plan)[-1][0]) if plan else self._central
        posterior = Posterior(self._basis, statistics, self._noise)
        return posterior.mean(x), np.sqrt(posterior.variance(x, self._basis.strictness))

    def _after_each_round(self, plan: Plan) -> list[Array]:
        vectors = [self._own, self._own]
        for round_ in plan.rounds:
            vectors.append(round_.apply(vectors[-1], vectors[-2]))
        return [plan.scale * each for each in vectors[1:]]

    def _unpack(self, vector: Array) -> Statistics:
        return Statistics.unpack(vector, self._basis.size)
