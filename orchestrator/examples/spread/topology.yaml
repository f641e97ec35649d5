# Three agents in one PettingZoo world cover three landmarks. First: pip install mpe2
env:
  id: mpe2.simple_spread_v4:parallel_env
  options:            # keyword arguments of the callable
    continuous_actions: true
agents: 3
graph: complete
steps: 20000
evaluate:
  episodes: 50
  axes: [2, 3]        # where an observation holds the position, for the report's replay
