env: rig:Slider
model: {points: 4}
evaluate: {episodes: 1}
agents: 2
graph: path
steps: 75
policy: {width: 4, updates: 1}
