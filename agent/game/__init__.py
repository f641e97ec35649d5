"""H-MARL: optimistic values and best responses, for an agent with a goal of its own."""
