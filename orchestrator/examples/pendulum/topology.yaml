# A fleet: each agent has its own copy of a Gymnasium environment, and they pool what they learn.
env: gymnasium:Pendulum-v1
agents: 5
graph: cycle
steps: 200            # one episode each
