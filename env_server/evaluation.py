"""Scoring policies in an instance of the environment that feeds no learning."""

from collections.abc import Callable

from env_server.completions import count_completion
from env_server.environment import Environment
from env_server.recorder import Recorder
from ogmarl.equilibrium import Equilibrium
from ogmarl.names import derive_seed
from ogmarl.tasks import load_task
from ogmarl.topology.schema import Topology
from ogmarl.v1.control_pb2 import Returns


def evaluate(
    environment: Environment, team: Equilibrium, topology: Topology, progress: Callable[[str], None]
) -> Returns:
    """Each episode draws a joint policy. An agent that has no policy yet takes the safe action."""
    settings, result, recorder = topology.evaluate, Returns(), Recorder(environment, topology)
    returns, steps, were_whole = dict.fromkeys(topology.names, 0.0), 0, True
    for episode in range(settings.episodes):
        progress(f"the reset of evaluation episode {episode + 1}")
        environment.reset(derive_seed(topology.seed, "evaluate", episode))
        policies = team.draw(episode)
        for step in range(settings.length + 1):
            if episode == 0:
                recorder.record()
            if not environment.observations or step == settings.length:
                were_whole &= not environment.observations
                break
            steps += 1
            progress(f"step {step + 1} of evaluation episode {episode + 1}")
            actions = {
                name: policies[name].act(observation) if name in policies else environment.safe_actions[name]
                for name, observation in environment.observations.items()
            }
            for name, outcome in environment.step(actions).items():
                returns[name] += outcome.reward
                count_completion(result.completions, outcome, step + 1)
    result.returns.update({name: total / settings.episodes for name, total in returns.items()})
    result.episode_steps, result.replay = steps / settings.episodes, recorder.replay().model_dump_json()
    task = load_task(topology.env.id)
    if task and were_whole and (optimum := task.optimum(environment.raw)) is not None:
        result.optimum = optimum
    if task and task.regrets and len(team.populations) == len(returns):
        result.regrets.update(task.regrets(environment.raw, team))
    return result
