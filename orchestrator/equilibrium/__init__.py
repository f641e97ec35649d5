"""The search for a game's equilibrium."""
