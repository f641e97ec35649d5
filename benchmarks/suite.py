"""Devices as they really are. A score of 0 is doing nothing, and 1 is the tuned hand controller."""

from functools import partial

import numpy as np

from benchmarks.device import MEMBERS, SCORED_EPISODES
from benchmarks.devices import ASIDE, DEVICES
from benchmarks.trial import Figures, Trial
from ogmarl import load_policy
from orchestrator.results.runfolder import RunFolder

STEPS = 500


def learn(name: str, trial: Trial) -> Figures:
    env = {"id": "benchmarks.device:DeviceEnv", "options": {"name": name}}
    trial.write(env=env, agents=MEMBERS, steps=STEPS, evaluate={"episodes": 0})
    cost, run, returns = trial.run(), RunFolder(trial.folder / "run"), []
    for member, agent in enumerate(run.topology.names):
        device, policy, seed = DEVICES[name](member), load_policy(run.path, agent), 10**6 + member
        policy.reset()
        returns.append([device.returns(policy, seed, SCORED_EPISODES).item(), *device.yardsticks(seed)])
    ours, nothing, by_hand = np.mean(returns, axis=0)
    figures = {"score": (ours - nothing) / (by_hand - nothing), "return": ours, "nothing": nothing, "by_hand": by_hand}
    return figures | {"gossip_mb": run.metrics()[-1]["gossip_bytes"] / 1e6, "cpu_s": cost["cpu_s"]}


CASES = {name: partial(learn, name) for name, device in DEVICES.items() if device not in ASIDE}
SET_ASIDE = {name: partial(learn, name) for name in DEVICES if name not in CASES}
