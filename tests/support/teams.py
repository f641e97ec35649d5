"""Teams in memory: the real executor and the real fitting, with shares passed by function call."""

import asyncio
import typing

import numpy as np

from agent.data.transitions import Transitions
from agent.gossip.exchange import Gossiper, GossipTeam
from agent.model.gp.posterior import Posterior
from agent.model.gp.statistics import Statistics
from agent.model.heads import DEFAULT_KERNELS, training_set
from agent.model.kernel import Kernel
from agent.model.pool import Pool
from ogmarl.contract.graph import Network
from ogmarl.contract.meetings import assign
from ogmarl.contract.names import derive_rng
from ogmarl.contract.spaces import Leaf, Space, Spaces
from ogmarl.contract.topology import Section, Topology
from ogmarl.runtime.concurrency import Worker, all_or_nothing


def topology_of(agents=5, graph="cycle", **keys):
    return Topology.model_validate({"env": "goal-collection", "agents": agents, "graph": graph} | keys)


def keys(section, prefix=""):
    """Of a topology, as its page lists them."""
    for name, field in section.model_fields.items():
        listed = typing.get_origin(field.annotation) is list
        inner = typing.get_args(field.annotation)[0] if listed else field.annotation
        if isinstance(inner, type) and issubclass(inner, Section):
            yield from keys(inner, f"{name}{'[]' * listed}.")
        else:
            yield prefix + name


def box(size, bound=np.inf):
    return Space(leaves=[Leaf(shape=(size,), low=[-bound] * size, high=[bound] * size)])


def box_spaces(observations, actions, bound=np.inf):
    return Spaces(observation=box(observations, bound), action=box(actions, 1))


def transitions(spaces, observation, action, following, reward, terminated=False):
    flags = np.zeros((len(action), 3))
    flags[:, 0] = terminated
    return Transitions(spaces, np.column_stack([observation, action, following, reward, flags]))


def stepped(episodes, actions):
    """Each agent's transition, as one row."""
    spaces = episodes.environment.spaces
    return {name: Transitions(spaces[name], np.frombuffer(t.row)[None]) for name, t in episodes.step(actions).items()}


def swinging(count, seed, gain=1.0):
    """Transitions of a small nonlinear system."""
    rng = np.random.default_rng(seed)
    observation, action = rng.uniform(-2, 2, (count, 2)), rng.uniform(-1, 1, (count, 1))
    change = np.column_stack([0.3 * observation[:, 1], gain * action[:, 0] - 0.5 * np.sin(2 * observation[:, 0])])
    following = observation + change
    return transitions(box_spaces(2, 1), observation, action, following, np.cos(following[:, 0]))


def new_pool(spaces, points=24):
    return Pool({head: Kernel(terms, spaces) for head, terms in DEFAULT_KERNELS.items()}, points)


def fit_pool(pool, team, data):
    return pool.fit(team, data, lambda head: derive_rng(0, head))


def run_team(topology, work, tap=None):
    """`work(index, team)` for each agent, on a thread of its own. `tap(sender, receiver, share)` sees all."""

    async def main():
        def sender(name):
            async def send(receiver, share):
                if tap:
                    tap(name, receiver, share)
                await gossipers[receiver].deliver(name, share)

            return send

        gossipers = {name: Gossiper(sender(name)) for name in topology.names}
        requests = assign([Network.of(topology)], topology.gossip).requests
        return await on_threads({name: GossipTeam(gossipers[name], requests[name]) for name in topology.names}, work)

    return asyncio.run(main())


async def on_threads(teams, work):
    jobs = [Worker().run(lambda i=i, team=team: work(i, team)) for i, team in enumerate(teams.values())]
    try:
        return await all_or_nothing(*jobs)
    finally:
        for team in teams.values():
            team.give_up()


def fit_alone(data, pool=None):
    pool = pool or new_pool(data.spaces)
    return run_team(topology_of(1), lambda _, team: fit_pool(pool, team, data))[0]


def assert_exact(models, logs):
    """Each pooled model equals one sparse GP, with the same basis and noise, on all the logs."""
    everything = Transitions(logs[0].spaces, np.concatenate([log.rows for log in logs]))
    rng = np.random.default_rng(0)
    points = everything.inputs[rng.integers(len(everything), size=100)]
    points = np.concatenate([points, points + rng.normal(size=points.shape) * everything.inputs.std(0)])
    for model in models:
        assert model.moments.count == len(everything)
        assert model.heads
        for name, head in model.heads.items():
            assert head.basis.fingerprint == models[0].heads[name].basis.fingerprint
            statistics = Statistics.of(head.basis, *training_set(name, everything, model.moments))
            central = Posterior(head.basis, statistics, np.stack([head.noise, head.signal]))
            for ours, theirs in ((head.mean, central.mean), (head.variance, central.variance)):
                difference, value = (np.abs(ours(points) - theirs(points)).max(0), np.abs(theirs(points)).max(0))
                assert (difference <= 1e-8 * value).all(), (name, difference / value)


def intricate(count):
    """Transitions without noise, of many columns that lie on a curved surface and multiply each other."""
    rng = np.random.default_rng(0)
    before, action = np.sin(rng.normal(size=(count, 4)) @ rng.normal(0, 0.6, (4, 16))), rng.uniform(-1, 1, (count, 1))
    after = before / 2 + np.roll(before, 1, 1) * np.roll(before, 2, 1) + action / 4
    return transitions(box_spaces(16, 1), before, action, after, -np.abs(action[:, 0] - np.tanh(before[:, 0])))
