"""Drives the phases of a run, starts its processes, and keeps its folder."""
