"""Experience for policies: rollouts in a world model, and draws from the log."""
