from dataclasses import replace

import numpy as np
import pytest

from agent.model.gp.features import Grid, InducingPoints
from agent.model.heads import DEFAULT_KERNELS
from agent.model.kernel import Kernel
from agent.model.pool import Pool
from agent.model.world import World
from benchmarks.devices import Courier
from tests.support.devices import fitted_team, log_of
from tests.support.teams import (
    assert_exact,
    box_spaces,
    fit_alone,
    fit_pool,
    intricate,
    run_team,
    swinging,
    topology_of,
    transitions,
)

SPOTS = np.array([(x, y) for x in (-0.7, 0, 0.6) for y in (-0.6, 0.1, 0.7)])


def test_a_grid_is_the_rbf_kernel_on_all_its_points():
    axes, u = np.linspace([-1, 0], [1, 3], 6, axis=1), np.random.default_rng(0).normal(size=(30, 2))
    theta = {"axes": axes, "points": np.stack(np.meshgrid(*axes), -1).reshape(-1, 2), "log_lengths": np.log([0.4, 0.5])}
    ours, theirs = (
        each.raw(u, theta, np) @ each.whitener(theta, np).T for each in (Grid([0, 1]), InducingPoints("rbf", [0, 1]))
    )
    assert np.allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-4)


def floor(seed, reward):
    """The reward follows the first and the last of three columns."""
    rng = np.random.default_rng(seed)
    before, action = rng.uniform(-0.9, 0.9, (700, 3)), rng.uniform(-1, 1, (700, 1))
    after = before + action / 10
    return transitions(box_spaces(3, 1, 1), before, action, after, reward(after[:, ::2], rng) - np.abs(action[:, 0]))


def spotted(place, rng):
    return np.linalg.norm(place[:, None] - SPOTS, axis=2).min(1) < 0.08


@pytest.mark.parametrize(
    "reward", [spotted, lambda place, rng: rng.normal(np.sin(2 * place).sum(1), 0.3)], ids=["spots", "noise"]
)
def test_a_grid_takes_over_for_small_spots_but_not_for_noise_and_survives_a_checkpoint(reward):
    logs = [floor(seed, reward) for seed in range(2)]
    kernels = {"reward": Kernel(DEFAULT_KERNELS["reward"], logs[0].spaces, may_have_spots=True)}
    first, restored, new = (Pool(kernels, 32) for _ in range(3))
    fit_alone(logs[0], first)
    restored.restore(first.snapshot())
    pools = [restored, new]
    models = run_team(topology_of(2, "path"), lambda i, team: fit_pool(pools[i], team, logs[i]))
    assert_exact(models, logs)
    block = models[0].heads["reward"].basis.blocks[0]
    assert (block == Grid([4, 6])) == (reward is spotted)


def test_dynamics_are_rough_if_they_have_more_detail_than_the_basis_and_not_if_they_are_noisy():
    rng, smooth = np.random.default_rng(0), swinging(600, 0)
    noisy = replace(smooth, rows=smooth.rows.copy())
    noisy.next_observation[:] += rng.normal(0, 0.2, (600, 2))
    assert [World(fit_alone(log), log, None).is_rough for log in (smooth, noisy, intricate(600))] == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize("seed", range(3))
def test_a_few_crashes_make_all_higher_speeds_risky_and_a_last_policy_wary_of_some_lower_ones(seed):
    rng = np.random.default_rng(seed)
    log = log_of(Courier(), 24, seed, lambda time, seen: np.clip(rng.normal(time / 70, 0.2, 1), -1, 1))
    assert 2 <= log.terminated.sum() < 15
    world = fitted_team([log])[0][0]._fitted[0]
    speed = np.linspace(0.5, 2.8, 47)[:, None]
    _, wary = world.outcome(speed, speed / 4, speed)
    world.is_wary = False
    _, chance = world.outcome(speed, speed / 4, speed)
    assert wary[speed[:, 0] > 2.5].min() > 0.01
    assert wary[speed[:, 0] < 1].max() < 0.002
    assert wary[chance == 0].max() > 0.002
