"""Taking real steps: the barrier, the clock, episodes and evaluation."""
