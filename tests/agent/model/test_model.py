from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from agent.data.transitions import Transitions
from agent.gossip.team import Team
from agent.model.gp.evidence import best_noise, slope
from agent.model.gp.statistics import Statistics
from agent.model.heads import training_set
from agent.model.moments import agree_on_moments
from agent.model.quality import assess, summarised
from agent.model.tuning import evidence_gradient
from agent.model.world import World
from agent.rollout.experience import Experience
from agent.rollout.imagination import Imagination, novelty
from agent.seat import Seat
from ogmarl.contract.codec import encode_array
from ogmarl.contract.policy import Encoder
from ogmarl.contract.topology import PolicySettings
from tests.support.teams import (
    assert_exact,
    box_spaces,
    fit_alone,
    fit_pool,
    new_pool,
    run_team,
    swinging,
    topology_of,
    transitions,
)


def fit_team(logs, graph="path", pools=None, tap=None):
    pools = pools or [new_pool(logs[0].spaces) for _ in logs]
    return run_team(topology_of(len(logs), graph), lambda i, team: fit_pool(pools[i], team, logs[i]), tap)


def quality(world, data):
    return summarised(assess(world, data))


def world_of(data, points=24):
    return World(fit_alone(data, new_pool(data.spaces, points)), data, None)


def test_a_tuned_team_is_exact_and_sends_no_raw_number():
    logs, sent = [swinging(count, seed=count) for count in (60, 0, 90, 40)], []
    assert_exact(fit_team(logs, tap=lambda *message: sent.append(message[2].values)), logs)
    travelled = np.frombuffer(b"".join(sent))
    assert not np.isin(np.concatenate([log.rows[:, :-3].ravel() for log in logs]), travelled).any()
    assert encode_array(np.array(190.0)) in b"".join(sent)  # the search would find what did travel


def test_members_with_different_histories_agree_and_count_nothing_twice():
    logs = [swinging(150, seed) for seed in range(3)]
    pools = [new_pool(logs[0].spaces, points=48) for _ in logs]
    fit_alone(logs[0][:20], pools[0])
    fit_alone(swinging(900, 7), pools[2])
    for _ in range(2):
        assert_exact(fit_team(logs, pools=pools), logs)


def test_the_gossiped_gradient_is_that_of_the_pooled_evidence():
    logs = [swinging(50, seed) for seed in range(3)]
    everything = Transitions(logs[0].spaces, np.concatenate([log.rows for log in logs]))
    model = fit_alone(everything[:40], new_pool(everything.spaces, points=8))
    basis = model.heads["reward"].basis
    sets = [training_set("reward", log, model.moments) for log in [*logs, everything]]
    gradient = run_team(topology_of(3, "star"), lambda i, team: evidence_gradient(team, basis, *sets[i]))[0]

    pooled = Statistics.of(basis, *sets[-1])
    (variance,), (signal,) = best_noise(pooled)
    discount = -slope(pooled).prior  # of the variance that the inducing points leave out

    def evidence(theta):  # the slow, obvious way
        moved, (x, y) = replace(basis, theta=theta), sets[-1]
        phi = moved.features(x)
        covariance = signal * phi @ phi.T + variance * np.eye(len(x))
        fit = -0.5 * (y.T @ np.linalg.solve(covariance, y) + np.linalg.slogdet(covariance)[1]).item() / len(x)
        return fit - discount * (moved.prior_variance(x).sum() - (phi * phi).sum())

    rng = np.random.default_rng(0)
    for key, value in basis.theta.items():
        step = 1e-5 * rng.normal(size=value.shape)
        change = evidence(basis.theta | {key: value + step}) - evidence(basis.theta | {key: value - step})
        assert 2 * (gradient[key] * step).sum() == pytest.approx(change, rel=1e-3)


def test_the_model_predicts_fresh_transitions_whatever_the_units():
    data, fresh = swinging(300, 0), swinging(200, 1)
    units = np.array([1e3, 1e-3, 1, 1e3, 1e-3, 1e5, 1, 1, 1])
    origin = np.array([1e7, 0, 0, 1e7, 0, -1e6, 0, 0, 0])
    plain = quality(world_of(data), fresh)
    scaled = quality(
        world_of(replace(data, rows=data.rows * units + origin)), replace(fresh, rows=fresh.rows * units + origin)
    )
    assert plain.error < 1e-3 * plain.no_change_error
    assert scaled.error < 1e-3 * scaled.no_change_error


def test_intervals_cover_noisy_transitions():
    def noisy(count, seed):
        data = swinging(count, seed)
        data.next_observation[:] += np.random.default_rng(seed + 9).normal(0, 0.1, (count, 2))
        return data

    assert 0.92 < quality(world_of(noisy(500, 0)), noisy(1000, 1)).coverage < 0.98


@pytest.mark.parametrize("rows", [1, 2, 50])
@pytest.mark.parametrize("distinct", [1, 2, 50])
def test_duplicate_collinear_and_constant_data_break_nothing(rows, distinct):
    line = np.resize(np.linspace(1, 2, distinct), rows)[:, None]
    observation = np.hstack([line, 2 * line, 0 * line + 7])
    data = transitions(box_spaces(3, 1), observation, line / 2, observation + line * [1, 2, 0], line)
    world = world_of(data)
    assert np.allclose(world.step(data.observation, data.action), data.next_observation, atol=0.5)
    assert np.isfinite(world.ignorance(data.observation + 1, data.action, data.next_observation)).all()
    assert np.isfinite(world.outcome(data.observation + 1, data.action, data.next_observation)).all()


def test_an_agent_corrects_the_pooled_model_for_its_own_motors():
    logs = [swinging(120, seed, gain) for seed, gain in enumerate([1, 1, 1, 1, 0.2])]
    worlds = [World(model, log, None) for model, log in zip(fit_team(logs), logs, strict=True)]
    assert quality(worlds[4], swinging(200, 9, 0.2)).error < 0.02
    assert worlds[4].difference > 0.4 > worlds[0].difference


def test_novelty_is_high_away_from_the_data_and_fades_with_more():
    few, many, fresh = world_of(swinging(30, 0)), world_of(swinging(1500, 0), points=128), swinging(100, 1)

    def mean_novelty(world, shift=0):
        return novelty(*world.ignorance(fresh.observation + shift, fresh.action, fresh.next_observation + shift)).mean()

    assert mean_novelty(many) < 0.3
    assert mean_novelty(few) > 2 * mean_novelty(many)
    assert mean_novelty(many, shift=10) > 0.9


@pytest.mark.parametrize("ending", ["terminated", "truncated"])
def test_a_termination_ends_the_value_and_a_time_limit_does_not(ending):
    rng = np.random.default_rng(0)
    observation, action = rng.uniform(-1, 1, (400, 1)), rng.uniform(-1, 1, (400, 1))
    following = observation + 0.1 * action
    over = following[:, 0] > 0.5
    data = transitions(box_spaces(1, 1, 1.2), observation, action, following, 100.0 * over - action[:, 0] ** 2)
    data.rows[:, -3 if ending == "terminated" else -2] = over
    data.rows[:, -1] = 200 * over
    identity = Encoder(np.zeros(1), np.ones(1), np.zeros((1, 0)), np.zeros(0))
    imagination = Imagination(world_of(data), data, rng, Seat(topology_of(1), "agent_0", {"agent_0": data.spaces}, {}))
    batch = imagination.batch(2000, identity, SimpleNamespace(sample=lambda s, _: 0 * s[:, :1]), observation, 0)
    beyond, before = (
        (batch.next_state[:, 0] > 0.6) & (batch.next_state[:, 0] < 1),
        np.abs(batch.next_state[:, 0]) < 0.3,
    )
    assert batch.discount[before].min() > 0.9
    assert imagination.logged(2000, identity).discount.min() == pytest.approx(0 if ending == "terminated" else 0.985)
    assert batch.reward[beyond].mean() > 10 * np.abs(batch.reward[before] - batch.reward[before].mean()).mean()
    assert batch.discount[beyond].mean() == pytest.approx(0 if ending == "terminated" else 0.985, abs=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_termination_and_its_penalty_count_where_they_happen(seed):
    rng = np.random.default_rng(seed)
    speed, action = rng.uniform(-1, 1, (2, 4000, 1))
    crashes = (speed[:, 0] > 0) & (rng.random(4000) < 0.05)
    world = world_of(transitions(box_spaces(1, 1), speed, action, speed, np.where(crashes, -100, 1), crashes))
    (fast, risk), (slow, _) = (
        world.outcome(x, action[:200], x) for x in rng.uniform(0.3, 1, (200, 1)) * [[[1]], [[-1]]]
    )
    assert risk.mean() == pytest.approx(0.05, abs=0.02)
    assert fast.mean() == pytest.approx(0.95 - 5, abs=2)
    assert slow.mean() > 0


def episodes_of(lengths, flag):
    data = swinging(sum(lengths), 0)
    data.time[:] = np.concatenate([np.arange(length) for length in lengths])
    data.rows[np.cumsum(lengths) - 1, {"terminated": -3, "truncated": -2}[flag]] = True
    return data


def test_in_a_game_a_lone_crash_is_no_time_limit_but_many_ends_at_one_step_are():
    assert episodes_of([7], "terminated").with_fixed_horizon().terminated.sum() == 1
    assert episodes_of([7] * 4, "terminated").with_fixed_horizon().episode_length == 7


@pytest.mark.parametrize(("length", "discount"), [(5, 0.8), (15, 0.9), (50, 0.95), (200, 0.985)])
def test_the_discount_looks_through_a_short_episode(length, discount):
    data = episodes_of([length] * 4, "truncated")
    experience = Experience(agree_on_moments(Team(), data), data, PolicySettings(), np.random.default_rng(0))
    assert experience.logged(9, lambda observation: observation).discount == pytest.approx(discount)
