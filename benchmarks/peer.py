"""Stable-Baselines3's SAC, on its defaults, with as many transitions as a case's whole team takes.

python -m benchmarks.peer reacher swimmer --seeds 11

It is one central learner. For the swimmer it sees and moves both joints, and its return is each agent's.
"""

import argparse

import gymnasium
import torch
from stable_baselines3 import SAC

from benchmarks.learning import CASES, mean_return
from env_server.fleet import Fleet

CENTRAL = {
    "reacher": lambda: gymnasium.make("Reacher-v5"),
    "swimmer": lambda: gymnasium.make("Swimmer-v5", max_episode_steps=200),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=CENTRAL)
    parser.add_argument("--seeds", default="11,12,13")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for name in arguments.cases:
        transitions = CASES[name].steps * CASES[name].agents
        for seed in map(int, arguments.seeds.split(",")):
            sac = SAC("MlpPolicy", CENTRAL[name](), seed=seed).learn(transitions)
            policies = {"central": lambda observation, sac=sac: sac.predict(observation, deterministic=True)[0]}
            score = mean_return(Fleet({"central": CENTRAL[name]()}), policies)
            print(name, f"seed {seed}: {transitions} transitions, score {score:.4g}", flush=True)


if __name__ == "__main__":
    main()
