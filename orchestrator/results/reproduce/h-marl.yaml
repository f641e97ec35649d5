env: lane-merge
agents: 2
graph: path
algorithm: h-marl
steps: 1000
model: {reward: known}
evaluate: {every: 500, episodes: 100}
