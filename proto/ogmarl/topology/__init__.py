"""The topology file: its schema, and how it is read."""
