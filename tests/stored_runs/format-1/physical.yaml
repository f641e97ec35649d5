env: {id: "rig:Slider", physical: true}
action_filter: rig:gently
model: {points: 4}
agents: 2
graph: path
steps: 75
policy: {width: 4, updates: 1}
