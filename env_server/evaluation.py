"""Scoring policies in an instance of the environment that feeds no learning."""

from collections.abc import Callable, Mapping

from env_server.environment import Environment
from env_server.recorder import Recorder
from ogmarl.names import derive_seed
from ogmarl.policy import Policy
from ogmarl.tasks import load_task
from ogmarl.topology.schema import Topology
from ogmarl.v1.control_pb2 import Returns


def evaluate(
    environment: Environment,
    policies: Mapping[str, Policy],
    topology: Topology,
    progress: Callable[[str], None],
) -> Returns:
    """Each agent's mean return. An agent that has no policy yet takes the safe action."""
    settings = topology.evaluate
    returns, steps, recorder = dict.fromkeys(topology.names, 0.0), 0, Recorder(environment, topology)
    for episode in range(settings.episodes):
        progress(f"the reset of evaluation episode {episode + 1}")
        environment.reset(derive_seed(topology.seed, "evaluate", episode))
        for step in range(settings.length + 1):
            if episode == 0:
                recorder.record()
            if not environment.observations or step == settings.length:
                break
            steps += 1
            progress(f"step {step + 1} of evaluation episode {episode + 1}")
            actions = {
                name: policies[name].act(observation) if name in policies else environment.safe_actions[name]
                for name, observation in environment.observations.items()
            }
            for name, outcome in environment.step(actions).items():
                returns[name] += outcome.reward
    task = load_task(topology.env.id)
    return Returns(
        returns={name: total / settings.episodes for name, total in returns.items()},
        episode_steps=steps / settings.episodes,
        optimum=task.optimum(environment.raw) if task else None,
        replay=recorder.replay().model_dump_json(),
    )
