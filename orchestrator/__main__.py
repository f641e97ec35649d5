"""`python -m orchestrator`, for a job that must use this very interpreter."""

from orchestrator.cli import app

app(prog_name="orchestrator")
