"""A sparse Gaussian process in natural parameters."""
