env: goal-collection
agents: 5
graph: cycle
steps: 500
model: {reward: learned}
evaluate: {episodes: 1}  # the task has no randomness
