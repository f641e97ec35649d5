"""How often, and how soon, agents do what the task asks, where its info says so."""

from collections.abc import Mapping

from env_server.adapters.reading import Outcome
from ogmarl.usercode.references import users_code
from ogmarl.v1.control_pb2 import Completions


def count_completion(tally: Completions, outcome: Outcome, steps: int) -> None:
    """Without a `completion_time`, the episode's `steps` stand for it."""
    if outcome.is_last and isinstance(outcome.info, Mapping) and "is_success" in outcome.info:
        tally.episodes += 1
        with users_code("reading is_success and completion_time in the environment's info"):
            if outcome.info["is_success"]:
                tally.completed += 1
                tally.time += float(outcome.info.get("completion_time", steps))
