# Two firms with goals of their own find an equilibrium: each makes about a third.
env:
  id: cournot
  options:
    margins: [1, 1]
agents: 2
graph: path
algorithm: h-marl
steps: 300
