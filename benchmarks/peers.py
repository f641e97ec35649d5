"""Ours beside other libraries, in turn and on one thread. A ratio above 1 is in our favour."""

import time
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from agent.algorithms.og_marl import OgMarl
from agent.control.sac import Sac
from agent.model.gp.posterior import Posterior
from agent.model.gp.statistics import Statistics
from agent.rollout.experience import Batch
from benchmarks.learning import TOPOLOGIES, learn, mean_return
from benchmarks.scale import random_basis
from benchmarks.trial import Figures, Trial, cpu_seconds
from env_server.adapters.fleet import Fleet
from ogmarl.contract.topology import Model, PolicySettings

AUTHORS_UPDATES = 120_000
UPDATES = 500  # in one timing
CENTRAL = {
    "reacher": lambda: gymnasium.make("Reacher-v5"),
    "swimmer": lambda: gymnasium.make("Swimmer-v5", max_episode_steps=200),
}


def _their_update(library: Any, observations: int, width: int, batch: int) -> float:
    """CPU seconds, with two action dimensions."""
    env = gymnasium.make("MountainCarContinuous-v0")
    env = gymnasium.wrappers.TransformAction(env, lambda action: action[:1], Box(-1, 1, (2,), np.float32))
    env = gymnasium.wrappers.TransformObservation(
        env, lambda o: np.resize(o, observations), Box(-2, 2, (observations,))
    )
    sac = library.SAC("MlpPolicy", env, learning_starts=500, batch_size=batch, policy_kwargs={"net_arch": [width] * 2})
    sac.learn(502)
    return cpu_seconds(lambda: sac.train(gradient_steps=UPDATES, batch_size=batch)) / UPDATES


def whole_run(trial: Trial) -> Figures:
    """The 100-step run, beside the updates that the authors' code needs, in Stable-Baselines3."""
    import stable_baselines3

    ours, theirs = learn("known", trial), AUTHORS_UPDATES * _their_update(stable_baselines3, 2, 256, 256)
    return ours | {"sb3_s": theirs, "ratio": theirs / ours["cpu_s"]}


def sac_update(trial: Trial) -> Figures:
    """At our default size, with as many inputs as our encoder gives for goal-collection."""
    import sbx
    import stable_baselines3

    settings, rng, inputs = PolicySettings(), np.random.default_rng(trial.seed), 2 + OgMarl.inputs.waves + 1
    sac = Sac(inputs, 2, settings.width, settings.tau, rng)
    rows = Batch(
        *(rng.random((1000, settings.batch, *shape), np.float32) for shape in [[inputs + 2], [], [], [inputs]])
    )
    ours = cpu_seconds(lambda: [sac.update(Batch(*one), settings.rate, rng) for one in zip(*rows, strict=True)]) / 1000
    figures = {"ours_ms": 1000 * ours}
    for name, library in (("sb3", stable_baselines3), ("sbx", sbx)):
        theirs = _their_update(library, inputs, settings.width, settings.batch)
        figures |= {f"{name}_ms": 1000 * theirs, f"{name}_ratio": theirs / ours}
    return figures


def gp(trial: Trial) -> Figures:
    """Matérn 5/2 on six inputs in float64, with fixed hyperparameters, beside GPyTorch's SGPR.

    An update goes from `count` rows to a first prediction. A prediction is the mean and variance at `count` points.
    """
    rng, figures = np.random.default_rng(trial.seed), {}
    for count in (1000, 100_000):
        basis, (x, points) = random_basis(rng, Model().points, 6), rng.normal(size=(2, count, 6))
        y, repeats, means = np.sin(x[:, :1]), 1 + 10_000 // count, []
        for name, fit in (("ours", _our_gp), ("gpytorch", _their_gp)):
            figures[f"{name}_update_{count}_s"] = cpu_seconds(lambda: fit(basis, x, y)(points[:1]), repeats)  # noqa: B023
            predict = partial(fit(basis, x, y), points)
            figures[f"{name}_predict_{count}_s"] = cpu_seconds(predict, repeats)
            means.append(predict()[0].ravel())
        assert np.allclose(*means, atol=1e-3), "the two are not the same model"
        for work in (f"update_{count}", f"predict_{count}"):
            figures[f"{work}_ratio"] = figures[f"gpytorch_{work}_s"] / figures[f"ours_{work}_s"]
    return figures


def _our_gp(basis: Any, x: Any, y: Any) -> Any:
    basis = type(basis)(basis.centre, basis.gain, basis.blocks, basis.theta)  # without its cached factors
    posterior = Posterior(basis, Statistics.of(basis, x, y), np.array([[0.01], [1.0]]))
    return lambda points: (posterior.mean(points), posterior.variance(points))


def _their_gp(basis: Any, x: Any, y: Any) -> Any:
    import gpytorch
    import torch

    class Sparse(gpytorch.models.ExactGP):
        def __init__(self) -> None:
            super().__init__(torch.from_numpy(x), torch.from_numpy(y[:, 0]), gpytorch.likelihoods.GaussianLikelihood())
            inducing = torch.from_numpy(basis.theta["points.0"])
            self.kernel = gpytorch.kernels.InducingPointKernel(
                gpytorch.kernels.MaternKernel(), inducing, self.likelihood
            )

        def forward(self, rows: Any) -> Any:
            return gpytorch.distributions.MultivariateNormal(rows.new_zeros(len(rows)), self.kernel(rows))

    model = Sparse().double().eval()
    model.kernel.base_kernel.lengthscale, model.likelihood.noise = 1.0, 0.01

    def predict(points: Any) -> Any:
        with torch.no_grad(), gpytorch.settings.sgpr_diagonal_correction(False):
            parts = [model(rows) for rows in torch.from_numpy(points).split(10_000)]
            return [torch.cat(column).numpy() for column in zip(*((p.mean, p.variance) for p in parts), strict=True)]

    return predict


def central_sac(name: str, trial: Trial) -> Figures:
    """On its defaults, as one learner with all the team's transitions and both of a swimmer's joints."""
    from stable_baselines3 import SAC

    ours, began = learn(name, trial), time.process_time()
    sac = SAC("MlpPolicy", CENTRAL[name](), seed=trial.seed).learn(
        TOPOLOGIES[name]["steps"] * TOPOLOGIES[name]["agents"]
    )
    policies, seconds = {"": lambda seen: sac.predict(seen, deterministic=True)[0]}, time.process_time() - began
    return ours | {"sb3_score": mean_return(Fleet({"": CENTRAL[name]()}), policies), "sb3_cpu_s": seconds}


CASES = {"run-cpu": whole_run, "sac-update": sac_update, "gp": gp}
CASES |= {f"{name}-sb3": partial(central_sac, name) for name in CENTRAL}
