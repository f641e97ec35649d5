# A team on separate machines. Put your own hosts in, then: orchestrator certs topology.yaml
env: goal-collection
agents:
  - {name: agent_0, address: "robot0.example:7100"}
  - {name: agent_1, address: "robot1.example:7100"}
  - {name: agent_2, address: "robot2.example:7100"}
graph: cycle
env_server:
  address: lab.example:7000
broker: mqtts://lab.example:8883
tls:
  dir: tls            # beside this file, on each machine

timeouts:
  rejoin: 30          # seconds that the team waits for an agent before it goes on without it
safe_action: 0        # what an absent agent's body does
