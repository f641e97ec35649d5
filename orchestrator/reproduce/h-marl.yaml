env: lane-merge
agents: 2
graph: path
algorithm: h-marl
steps: 600
model: {reward: known}
evaluate: {every: 300, episodes: 100}
