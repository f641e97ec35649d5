from pathlib import Path

import numpy as np

from agent.algorithms.og_marl import OgMarl
from agent.control.refinement import refine
from agent.control.trainer import Trainer
from agent.control.warm_up import plan_route
from agent.gossip.team import Team
from agent.rollout.imagination import Imagination
from agent.seat import Seat
from benchmarks.devices import Carriage
from env_server.adapters.environment import Environment
from ogmarl.contract.policy import Encoder, Policy
from ogmarl.usercode.rewards import known_rewards
from ogmarl.v1.control_pb2 import Meeting
from tests.support.devices import fitted_team, log_of
from tests.support.teams import intricate, topology_of, transitions


def imagined(reward):
    """After random steps all over goal-collection's left half. The log begins and ends at (−4, 0)."""
    topology, rng = topology_of(1, model={"reward": reward}), np.random.default_rng(0)
    spaces = Environment(topology, Path()).spaces
    x, action = rng.uniform([-9, -9], [-2, 9], (600, 2)), rng.uniform(-1, 1, (600, 2))
    x[0], x[-1] = (-4, 0), (-4, 0) - action[-1]
    own = transitions(spaces["agent_0"], x, action, x + action, rng.normal(0, 0.01, 600) - np.abs(action).sum(1))
    own.time[:] = range(600)
    learner = OgMarl(Seat(topology, "agent_0", spaces, known_rewards(topology, Path(), spaces)))
    learner.fit(Team(), own, 600)
    return Imagination(learner._fitted[0], own, rng, learner._seat)


def test_a_route_leaves_the_known_places_and_visits_none_twice():
    places = np.array([-4, 0]) + plan_route(imagined("learned"), 49).cumsum(0)
    assert (places[10:, 0] > -1).mean() > 0.8
    assert len(np.unique(np.round(places / 0.5), axis=0)) > 44


def test_refining_stops_a_policy_at_the_near_edge_of_its_goal():
    imagination = imagined("known")
    encoder = Encoder(np.array([-2.0, 0]), np.ones(2), np.zeros((2, 0)), np.zeros(0))
    towards = np.float32([[-0.5, 0], [0, -0.5], [0, 0]])
    layers = np.hstack([towards, -towards]), np.float32([[1, 0], [0, 1], [-1, 0], [0, -1]])
    policy = Policy(imagination.world.spaces, encoder, layers, imagination.world.view)
    refined, x = refine(policy, before := imagination.score(policy), imagination), np.array([-4.0, 0])
    for _ in range(50):
        x += refined(x)
    assert imagination.score(refined).from_beginnings > before.from_beginnings
    assert 0.1 < np.linalg.norm(x - [-2, 0]) < 0.5
    assert x[0] < -2


def test_a_known_reward_is_never_asked_about_noisy_steps_beyond_the_bounds():
    imagination, seen = imagined("known"), []
    imagination.world.step_scatter = lambda: np.full(2, 3.0)
    imagination.world._known_reward = lambda before, action, after: seen.append(after) or 0 * after[:, 0]
    imagination.race(lambda observation: -np.ones_like(observation), 2, 8)
    assert np.abs(np.concatenate(seen)).max() == 10


def test_a_checkpoint_keeps_the_best_policy_with_its_own_encoder():
    imagination, topology = imagined("known"), topology_of(1)
    seat, view, box = (
        Seat(topology, "agent_0", {"agent_0": imagination.world.spaces}, {}),
        imagination.world.view,
        imagination.box,
    )
    trainer, other = (Trainer(seat, OgMarl.inputs, view, box, np.random.default_rng(seed)) for seed in (1, 2))
    trainer.policy = other.policy
    restored = Trainer.restored(seat, OgMarl.inputs, trainer.snapshot())
    assert restored.policy.to_bytes() == other.policy.to_bytes()
    draws = [each.sample(np.ones(2), np.random.default_rng(0)) for each in (trainer, restored)]
    assert np.array_equal(*draws)


def test_in_a_rough_model_rollouts_start_at_logged_states_and_training_follows_the_new_data():
    before = (log := intricate(600)).observation
    ((learner, _, improved),) = fitted_team(
        [log],
        lambda own, team: own.improve(team, Meeting(attempt="a", steps=600)),
        policy={"memory": 0, "discount": 0.8},
    )
    assert improved.updates == 10 * len(log)
    assert np.isin(learner._imagine(*learner._fitted, 600)._starts(50, -before), before).all()
    assert np.abs(learner.policy(before)[:, 0] - np.tanh(before[:, 0])).mean() < 0.3


def test_an_exploiter_that_is_stuck_below_the_logged_steps_gives_way_to_a_fresh_one():
    def improve_stuck(learner, team):
        trainer = learner._trainer("exploiter", learner._imagine(*learner._fitted, 1000), 1000)
        trainer._sac.actor.layers[-1][:] = -1e4  # its tanh is saturated, so it has no gradient
        trainer.policy = trainer._latest_policy()
        learner.improve(team, Meeting(attempt="a", steps=1000))

    ((learner, _, _),) = fitted_team([log_of(Carriage(), 6)], improve_stuck, policy={"width": 16})
    assert Carriage().returns(learner.policy, 5, 50) > -25  # doing nothing costs 79
