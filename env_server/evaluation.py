"""Scoring policies, in episodes that feed no learning."""

import time
from collections.abc import Callable

from env_server.clock import Clock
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
    returns, were_whole, clock = dict.fromkeys(topology.names, 0.0), True, Clock(topology.env.period or 0)
    for episode in range(settings.episodes):
        progress(f"the reset of evaluation episode {episode + 1}")
        environment.reset(derive_seed(topology.seed, "evaluate", episode))
        policies = team.draw(derive_seed(topology.seed, "draw", episode))
        clock.start(time.monotonic())
        for step in range(settings.length + 1):
            if episode == 0:
                recorder.record()
            if not environment.observations or step == settings.length:
                were_whole &= not environment.observations
                break
            wanted = {name: policies[name].act(o) for name, o in environment.observations.items() if name in policies}
            while (left := clock.tick - time.monotonic()) > 0:
                progress("a wait for the clock")
                time.sleep(min(left, topology.timeouts.step / 2))
            progress(f"step {step + 1} of evaluation episode {episode + 1}")
            result.steps, began = result.steps + 1, time.monotonic()
            for name, outcome in environment.step(environment.permitted(wanted)).items():
                returns[name] += outcome.reward
                count_completion(result.completions, outcome, step + 1)
                if topology.env.is_live and environment.is_fleet and name not in environment.observations:
                    environment.hold([name])  # it waits for the other copies
            clock.overran(began, time.monotonic())
        if topology.env.is_live and environment.observations:
            environment.rest()
    result.returns.update({name: total / settings.episodes for name, total in returns.items()})
    result.replay = recorder.replay().model_dump_json()
    task = None if topology.action_filter else load_task(topology.env.id)  # its best answers know no filter
    if task and were_whole and (optimum := task.optimum(environment.raw)) is not None:
        result.optimum = optimum
    if task and task.regrets and len(team.populations) == len(returns):
        result.regrets.update(task.regrets(environment.raw, team))
    return result
