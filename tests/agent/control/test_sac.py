from copy import deepcopy

import numpy as np
import pytest
import torch

from agent.adam import Adam
from agent.control.sac import Sac
from agent.rollout.experience import Batch

BATCH = 128


def through(layers, x):
    for layer in layers[:-1]:
        x = torch.relu(x @ layer)
    return x @ layers[-1]


def test_the_explicit_gradients_equal_autograds(monkeypatch):
    rng = np.random.default_rng(0)
    sac = Sac(inputs=5, actions=2, width=16, tau=0.05, rng=rng)
    sac.targets.parameters += rng.normal(0, 0.1, sac.targets.parameters.shape)
    batch = Batch(*(rng.random(shape, np.float32) for shape in [(32, 7), 32, 32, (32, 5)]))
    actor, critics, targets = (
        [torch.tensor(layer, requires_grad=True) for layer in network.layers]
        for network in (sac.actor, sac.critics, sac.targets)
    )
    state_action, reward, discount, following = map(torch.tensor, batch)
    temperature = np.exp(sac.log_temperature).item()

    mean, spread = through(actor, following).chunk(2, dim=1)
    gaussian = torch.distributions.Normal(mean, (3 * spread.tanh() - 2).exp())
    raw = mean + gaussian.scale * torch.tensor(np.random.default_rng(1).standard_normal((32, 2), np.float32))
    log_p = (gaussian.log_prob(raw) - torch.log(1 - raw.tanh() ** 2)).sum(1)
    value = through(targets, torch.cat([following, raw.tanh()], 1)).min(0).values[:, 0]
    critic_loss = 0.5 * ((through(critics, state_action)[..., 0] - (reward + discount * value).detach()) ** 2).mean(1)
    actor_loss = (temperature * log_p - value).mean()
    expected = [torch.autograd.grad(critic_loss.sum(), critics), torch.autograd.grad(actor_loss, actor)]

    found = []
    monkeypatch.setattr(Adam, "descend", lambda _, gradient, rate: found.append(gradient.copy()))
    sac.update(batch, 3e-3, np.random.default_rng(1))
    for ours, theirs in zip(found, expected, strict=True):
        assert np.allclose(ours, np.concatenate([part.flatten() for part in theirs]), rtol=1e-3, atol=1e-6)


def test_adam_follows_torchs():
    rng = np.random.default_rng(0)
    ours, theirs = Adam(np.zeros(5)), torch.zeros(5, dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.Adam([theirs], 0.1, betas=(0.9, 0.99))
    for gradient in rng.normal(size=(20, 5)):
        theirs.grad = torch.tensor(gradient)
        optimiser.step()
        ours.descend(gradient, 0.1)
    assert np.allclose(ours.parameters, theirs.detach(), atol=1e-5)


@pytest.mark.parametrize("discount", [0.0, 0.5])
def test_it_finds_the_best_action_and_its_value(discount):
    rng = np.random.default_rng(0)
    sac = Sac(inputs=2, actions=1, width=32, tau=0.05, rng=rng)
    for _ in range(2500):
        state = np.float32(np.column_stack([rng.uniform(-1, 1, BATCH), np.ones(BATCH)]))
        action = np.float32(rng.uniform(-1, 1, (BATCH, 1)))
        reward = 1 - 0.5 * (action[:, 0] - state[:, 0] / 2) ** 2
        sac.update(Batch(np.hstack([state, action]), reward, np.full_like(reward, discount), state[::-1]), 3e-3, rng)
    best = np.tanh(through([torch.tensor(layer) for layer in sac.mean_layers()], torch.tensor(state)).numpy())
    assert np.abs(best[:, 0] - state[:, 0] / 2).mean() < 0.07
    assert sac.critics.forward(np.hstack([state, best])).mean() == pytest.approx(1 / (1 - discount), abs=0.06)


def test_a_high_temperature_comes_down_where_an_action_can_end_the_episode():
    rng = np.random.default_rng(0)
    sac = Sac(inputs=1, actions=1, width=16, tau=0.05, rng=rng)
    sac.log_temperature[()] = 2
    state = np.ones((BATCH, 1), np.float32)
    for _ in range(1000):
        action = np.float32(rng.uniform(-1, 1, (BATCH, 1)))
        sac.update(Batch(np.hstack([state, action]), 0 * state[:, 0], np.float32(action[:, 0] < 0.9), state), 3e-3, rng)
    assert sac.log_temperature < 1
    assert np.abs(sac.value(state)).max() < 0.1  # the rewards are all 0, whatever the entropy


def test_a_copy_goes_on_learning_like_its_original():
    rng = np.random.default_rng(0)
    original = Sac(inputs=2, actions=1, width=8, tau=0.05, rng=rng)
    copy, before = deepcopy(original), original.mean_layers()
    batch = Batch(*(rng.random(shape, np.float32) for shape in [(32, 3), 32, 32, (32, 2)]))
    for sac in (original, copy):
        sac.update(batch, 3e-3, np.random.default_rng(1))
    assert not np.array_equal(copy.mean_layers()[0], before[0])
    assert np.array_equal(copy.mean_layers()[0], original.mean_layers()[0])
