# Two cars merge around a human driver, whose behaviour they must learn. First: pip install highway-env
env: lane-merge
agents: 2
graph: path
algorithm: h-marl
steps: 1000
model:
  reward: known       # as in the slides; crashes and the driver are learned
optimism:
  method: ucb         # or the baselines: mean, thompson
evaluate:
  every: 500
  episodes: 100
