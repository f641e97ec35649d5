# A sparse reward, which random actions do not find. Compare with: --set optimism.scale=0
env: gymnasium:MountainCarContinuous-v0
agents: 5
graph: cycle
steps: 2000
