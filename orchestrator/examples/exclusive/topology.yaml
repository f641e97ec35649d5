# A goal pays only the nearest agent, so the team must divide the goals among themselves.
env:
  id: goal-collection
  options:
    exclusive: true
agents: 5
graph: cycle
steps: 500

model:
  layout: joint       # policies see the shared state, and agents imagine their teammates
  reward: known
