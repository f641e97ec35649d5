# The paper's setting: policies on the shared state, and the true reward in imagination.
env: goal-collection
agents: 5
graph: cycle
steps: 300
model: {layout: joint, reward: known}
evaluate: {episodes: 1}  # the task has no randomness
