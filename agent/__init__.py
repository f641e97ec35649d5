"""One agent: its log, world model, gossip and policies."""
