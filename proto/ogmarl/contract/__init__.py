"""What the programs agree on: the topology, spaces, graphs, gossip plans and saved policies."""
