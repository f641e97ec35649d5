"""The papers' experiments and figures."""
