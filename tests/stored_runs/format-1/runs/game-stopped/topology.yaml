env:
  id: "linear-quadratic"
  options: {}
  physical: false
  period:
agents:
- name: "agent_0"
  address:
  group:
  data:
- name: "agent_1"
  address:
  group:
  data:
graph:
  name: "path"
  edges:
  weights:
algorithm: "h-marl"
seed: 0
steps: 75
cycle:
evaluate:
  every:
  episodes: 1
  length: 10000
  axes:
  - 0
  - 1
model:
  reward: "learned"
  layout: "local"
  moves:
  points: 4
policy:
  width: 4
  effort: 1.0
  updates: 1.0
  batch: 128
  buffer:
  rollout: 4
  rate: 0.003
  tau: 0.05
  discount:
gossip:
  method: "auto"
  rounds:
optimism:
  scale: 1.0
  method: "ucb"
equilibrium:
  population: 5
broker:
env_server:
  address:
tls:
  dir:
timeouts:
  start: 300
  step: 60
  reset: 3600
  phase: 3600
  rejoin: 30
  outage: 120
  orchestrator: 300
restarts: 3
safe_action: 0.0
action_filter:
