"""Sums over the graph."""
