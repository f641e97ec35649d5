"""Soft actor-critic, with explicit gradients."""
