"""The processes of one run: placing them, calling them, and knowing who is up."""
