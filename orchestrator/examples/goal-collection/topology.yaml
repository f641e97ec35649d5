# Five agents learn the OG-MARL paper's task. The first three keys are a complete topology.
env: goal-collection
agents: 5
graph: cycle          # or path, star, complete, grid, expander, {edges: [[agent_0, agent_1], ...]}

steps: 500            # real steps of the whole team, warm-up included
seed: 0

model:
  reward: learned     # `known` hands the agents the reward function; then 100 steps are plenty
