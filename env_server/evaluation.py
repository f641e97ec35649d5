"""Scoring policies in an instance of the environment that feeds no learning."""

from collections.abc import Callable, Mapping

from env_server.environment import Environment
from ogmarl.names import derive_seed
from ogmarl.policy import Policy
from ogmarl.topology.schema import Topology


def evaluate(
    environment: Environment,
    policies: Mapping[str, Policy],
    topology: Topology,
    progress: Callable[[str], None],
) -> dict[str, float]:
    """Each agent's mean return. An agent that has no policy yet takes the safe action."""
    settings = topology.evaluate
    returns = dict.fromkeys(topology.names, 0.0)
    for episode in range(settings.episodes):
        progress(f"the reset of evaluation episode {episode + 1}")
        environment.reset(derive_seed(topology.seed, "evaluate", episode))
        for step in range(settings.length):
            if not environment.observations:
                break
            progress(f"step {step + 1} of evaluation episode {episode + 1}")
            actions = {
                name: policies[name].act(observation) if name in policies else environment.safe_actions[name]
                for name, observation in environment.observations.items()
            }
            for name, outcome in environment.step(actions).items():
                returns[name] += outcome.reward
    return {name: total / settings.episodes for name, total in returns.items()}
