env:
  id: "goal-collection"
  options: {}
agents:
- name: "agent_0"
  address:
  group:
- name: "agent_1"
  address:
  group:
graph:
  name: "path"
  edges:
  weights:
algorithm: "og-marl"
seed: 0
steps: 200
evaluate:
  every:
  episodes: 1
  length: 10000
model:
  reward: "known"
  layout: "local"
  points: 256
policy:
  width: 8
  effort: 0.01
gossip:
  method: "auto"
  rounds:
optimism:
  scale: 1.0
broker:
env_server:
  address:
tls:
  dir:
timeouts:
  start: 300
  step: 60
  phase: 3600
  rejoin: 30
  outage: 120
  orchestrator: 300
restarts: 3
safe_action: 0.0
