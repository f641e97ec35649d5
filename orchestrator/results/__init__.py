"""Run folders, and what is made of them: metrics, reports, exports and sweeps."""
