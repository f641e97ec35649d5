"""The phases of a run, their schedule, and resuming them."""
