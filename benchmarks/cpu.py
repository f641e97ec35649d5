"""The CPU time of the 300-step run, beside that of the 120,000 SAC updates that the authors' code needs.

python -m benchmarks.cpu --seeds 11,12,13
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3 import SAC

from benchmarks.learning import CASES, run_case

AUTHORS_UPDATES = 120_000
TIMED_UPDATES = 1500


def baseline_seconds() -> float:
    """Stable-Baselines3 at 256×256 and batch 256 on one thread, with goal-collection's sizes, scaled up."""
    torch.set_num_threads(1)
    env = gymnasium.make("MountainCarContinuous-v0")
    env = gymnasium.wrappers.TransformAction(env, lambda action: action[:1], Box(-1, 1, (2,), np.float32))
    sac = SAC("MlpPolicy", env, learning_starts=1000, batch_size=256, policy_kwargs={"net_arch": [256, 256]})
    sac.learn(1050)
    began = time.process_time()
    sac.train(TIMED_UPDATES, batch_size=256)
    return (time.process_time() - began) * AUTHORS_UPDATES / TIMED_UPDATES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="11,12,13")
    ratios = []
    with tempfile.TemporaryDirectory() as scratch:
        for seed in map(int, parser.parse_args().seeds.split(",")):
            ours, theirs = run_case(CASES["known"], seed, [], Path(scratch) / str(seed)), baseline_seconds()
            ratios.append(theirs / ours["cpu_s"])
            figures = (f"{key} {value:.4g}" for key, value in ours.items())
            print(f"seed {seed}:", *figures, f"baseline_s {theirs:.0f} ratio 1/{ratios[-1]:.1f}", flush=True)
    print(f"median 1/{statistics.median(ratios):.1f}, from 1/{min(ratios):.1f} to 1/{max(ratios):.1f}")


if __name__ == "__main__":
    main()
