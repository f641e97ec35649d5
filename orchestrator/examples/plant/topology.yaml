# Four carts that move with wall time, standing in for robots. Put your own drivers into plant.py.
env:
  id: plant:Carts
  options: {count: 4}
  physical: true      # one world: built once, never rolled back, and not evaluated unless you ask
  period: 0.1         # seconds; the carts do not wait for the agents
agents: 4
graph: cycle
steps: 600            # a minute, and the resets

safe_action: 0        # for a late action, and however the run ends
action_filter: plant:keep_off_the_ends
