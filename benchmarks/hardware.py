"""Acting on a clock while learning, learning from logs alone, and adding an agent to a finished run."""

import time
from functools import partial

import gymnasium
import numpy as np

from benchmarks.learning import learn, score
from benchmarks.trial import Figures, Trial
from env_server.tasks.goal_collection.optimum import best_trips
from env_server.tasks.goal_collection.world import GoalCollection
from orchestrator.results.runfolder import RunFolder
from tests.support.commands import Commands


def clock(trial: Trial, frozen_seconds: float = 0) -> Figures:
    """The example as it is, with an evaluation. A cart that is never pushed scores about −33."""
    with Commands(trial.folder) as commands:
        commands.orchestrator("init", "plant")
        more = ["--set", "steps=200"] if frozen_seconds else ["--set", "evaluate.episodes=3"]
        run = commands.start("orchestrator", "run", "topology.yaml", "--out", "run", "--seed", trial.seed, *more)
        if frozen_seconds:
            commands.reach(55)
            commands.agent_process(0).suspend()
            time.sleep(frozen_seconds)
            commands.agent_process(0).resume()
        run.finish(timeout=900)
        last = commands.metrics()[-1]
    late = last["agent_late_actions"]
    if frozen_seconds:
        own = late.pop("agent_0")
        return {"its_late_actions": own, "others_late_actions": sum(late.values()), "overruns": last["overruns"]}
    share = 100 * last["late_actions"] / last["actions"]
    return {"score": last["eval_return"] / 4, "late_percent": share, "overruns": last["overruns"]}


def logs(trial: Trial) -> Figures:
    """Five logs, each of one episode of random actions in Pendulum."""
    env, agents = gymnasium.make("Pendulum-v1"), []
    env.action_space.seed(trial.seed)
    for i in range(5):
        states, actions, rewards = [env.reset(seed=100 * trial.seed + i)[0]], [], []
        for _ in range(200):
            actions.append(env.action_space.sample())
            state, reward, *_ = env.step(actions[-1])
            states, rewards = [*states, state], [*rewards, reward]
        arrays = {"observations": states[:-1], "next_observations": states[1:], "actions": actions, "rewards": rewards}
        np.savez(trial.folder / f"{i}.npz", **arrays)
        agents.append({"name": f"agent_{i}", "data": f"{i}.npz"})
    trial.write(env="gymnasium:Pendulum-v1", agents=agents, steps=0)
    cost = trial.run()
    return {"score": score(trial.folder / "run"), **cost}


def sixth(trial: Trial) -> Figures:
    """The new agent's share of its own optimum, before its first step and after 200."""
    five = {f"five_{key}": value for key, value in learn("learned", trial).items()}
    trial.write(agents=6, steps=200)
    cost, rows = trial.run("--from", "run", out="six"), RunFolder(trial.folder / "six").metrics()
    best = best_trips(GoalCollection(6, trial.seed))[5].value
    first, last = (rows[i]["agent_returns"]["agent_5"] / best for i in (0, -1))
    return {**five, "at_once": first, "score": last, **cost}


CASES = {"clock": clock, "frozen": partial(clock, frozen_seconds=5), "logs": logs, "sixth": sixth}
