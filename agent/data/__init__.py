"""An agent's own transitions, and how they reach its log."""
