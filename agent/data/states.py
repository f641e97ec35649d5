"""Logged readings as the states of a view. Each is worked out from the few rows before it, as a policy would."""

import numpy as np

from agent.data.transitions import Transitions
from ogmarl.arrays import Array
from ogmarl.contract.view import CREDIT, View


def _memories(view: View, log: Transitions, rows: Array) -> Array:
    """Just before those rows' observations."""
    memory, depth = view.blank(len(rows)), log.depth[rows]
    for back in range(min(int(view.steps) + CREDIT + 1, depth.max(initial=0)), 0, -1):
        earlier = log[rows[deep := depth >= back] - back]
        memory[deep] = view.note(view.sense(memory[deep], earlier.observation)[2], earlier.action)
    return memory


def as_states(view: View, log: Transitions, chosen: Array | slice = slice(None)) -> tuple[Transitions, Array, Array]:
    """Also masks of the rows with a bad reading, and of those to learn from. An ending is always one of those."""
    memory, depth, log = _memories(view, log, np.arange(len(log))[chosen]), log.depth[chosen], log[chosen]
    state, credit, memory = view.sense(memory, log.observation)
    following, next_credit, _ = view.sense(view.note(memory, log.action), log.next_observation)
    is_paid, is_bad = np.isfinite(log.reward), (next_credit < CREDIT).any(1)
    is_whole = (credit == CREDIT).all(1) & ~is_bad & (depth >= np.minimum(log.time, view.steps))
    rows = np.hstack([state, log.action, following, log.rows[:, -4:]])
    is_usable = is_paid & (is_whole | (log.terminated & credit.all(1)))
    return Transitions(view.state_spaces(log.spaces), rows, view), is_bad | ~is_paid, is_usable


def current_state(view: View, recent: Transitions, reading: Array) -> Array | None:
    """None while a sensor is lost. `recent` are the latest rows of the log."""
    memory = view.blank(1)
    if len(recent) and (view.steps or np.isfinite(view.jump).any() or not np.isfinite(reading).all()):
        last = recent[-1:]
        is_over = last.terminated | last.truncated
        if not is_over and np.array_equal(last.next_observation[0], reading, equal_nan=True):
            memory = view.sense(_memories(view, recent, np.array([len(recent) - 1])), last.observation)[2]
            memory = view.note(memory, last.action)
    state, credit, _ = view.sense(memory[0], reading)
    return state if credit.all() else None
