# Your own environment: edit my_env.py, which lies beside this file.
env:
  id: my_env:make_env # module:callable, returning a gymnasium.Env or a PettingZoo ParallelEnv
  options:            # keyword arguments of the callable
    mass: 2.0
agents: 3
graph: cycle
steps: 200

model:
  reward: learned     # or, if you know it: my_env:reward
