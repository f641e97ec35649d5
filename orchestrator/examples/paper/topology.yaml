# Table I of the OG-MARL paper. It takes far longer than the defaults, which come near the optimum in a minute.
# Its other columns: --set algorithm=mb-marl, or --set algorithm=sac --set policy.updates=1
env: goal-collection
agents: 5
graph: cycle
algorithm: og-marl
steps: 10000
cycle: 250            # steps between fits of the model

model:
  layout: joint       # policies see the shared state
  reward: known
gossip:
  method: average
  rounds: 100
optimism:
  scale: 0.01         # the paper's number; here the bonus has no units, and the default is 1
policy:
  width: 256          # from the authors' code
  buffer: 10000
  batch: 256
  discount: 0.99
  tau: 0.005
  rate: 3e-4
  updates: 10         # for each real step
  rollout: 2
