"""Scoring policies, in episodes that feed no learning."""

import time
from collections.abc import Callable

from env_server.adapters.environment import Environment
from env_server.adapters.reading import Outcome
from env_server.stepping.clock import Clock
from env_server.stepping.completions import count_completion
from env_server.stepping.recorder import Recorder
from ogmarl.contract.equilibrium import Equilibrium
from ogmarl.contract.names import derive_rng, derive_seed
from ogmarl.contract.topology import Topology
from ogmarl.tasks import load_task
from ogmarl.v1.control_pb2 import Returns

PAUSE_SECONDS = 0.1


def evaluate(
    environment: Environment,
    equilibrium: Equilibrium,
    topology: Topology,
    progress: Callable[[str], None],
    is_paused: Callable[[], bool],
    at_random: bool = False,
) -> Returns:
    """Each episode draws a joint policy. An agent that has no policy takes the safe action, or acts `at_random`."""
    settings, result, recorder = topology.evaluate, Returns(), Recorder(environment, topology)
    returns, clock = dict.fromkeys(topology.names, 0.0), Clock(topology.env.period or 0)
    rng = derive_rng(topology.seed, "evaluate")

    def count(outcomes: dict[str, Outcome], steps: int) -> None:
        for name, outcome in outcomes.items():
            returns[name] += outcome.earned
            result.episodes[-1] += outcome.earned
            count_completion(result.completions, outcome, steps)

    def await_tick(steps: int) -> None:
        while not environment.is_retired and ((left := clock.tick - time.monotonic()) > 0 or is_paused()):
            progress("a wait for the clock")
            if not is_paused():
                time.sleep(max(0, min(left, PAUSE_SECONDS)))
                continue
            count(environment.hold(), steps)
            while is_paused() and not environment.is_retired:
                progress("a pause")
                time.sleep(PAUSE_SECONDS)
            count(environment.look(environment.observations), steps)
            clock.start(time.monotonic())

    for episode in range(settings.episodes):
        result.episodes.append(0)
        progress(f"the reset of evaluation episode {episode + 1}")
        environment.reset(derive_seed(topology.seed, "evaluate", episode))
        policies = equilibrium.draw(derive_seed(topology.seed, "draw", episode))
        memories = {name: policy.view.blank() for name, policy in policies.items()}
        clock.start(time.monotonic())
        for step in range(settings.length + 1):
            if episode == 0:
                recorder.record()
            if topology.env.is_live and environment.observations and step < settings.length:
                await_tick(step)
            if not environment.observations or step == settings.length:
                result.cut_off |= bool(environment.observations)
                break
            progress(f"step {step + 1} of evaluation episode {episode + 1}")
            result.steps, began = result.steps + 1, time.monotonic()
            idle = environment.spaces if at_random else {}
            wanted = {name: own.from_unit(rng.uniform(-1, 1, own.action.size)) for name, own in idle.items()}
            for name in policies.keys() & environment.observations:
                wanted[name], memories[name] = policies[name].respond(memories[name], environment.observations[name])
            actions = environment.permitted(wanted)
            memories |= {
                name: policies[name].view.note(memories[name], actions[name]) for name in memories.keys() & actions
            }
            count(outcomes := environment.step(actions), step + 1)
            if topology.env.is_live and any(outcome.is_last for outcome in outcomes.values()):
                count(environment.stop_finished(), step + 1)
            clock.overran(began, time.monotonic())
        if environment.moving or (topology.env.is_live and environment.observations):
            environment.rest()
    result.returns.update({name: total / settings.episodes for name, total in returns.items()})
    result.replay = recorder.replay().model_dump_json()
    task = None if topology.action_filter else load_task(topology.env.id)  # its best answers know no filter
    if task and not result.cut_off and (optimum := task.optimum(environment.raw)) is not None:
        result.optimum = optimum
    if task and task.regrets and len(equilibrium.populations) == len(returns):
        result.regrets.update(task.regrets(environment.raw, equilibrium))
    return result
