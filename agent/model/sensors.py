"""What a group's readings show of its sensors: angles, saturation, false bounds and glitches. Only sums travel."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from agent.data.transitions import Transitions
from agent.gossip.team import Team
from ogmarl.arrays import Array
from ogmarl.contract.view import View

WRAP, LEAP = 0.3, 0.2  # of a turn: a wrap lands this near to where it left. An angle leaps that seldom for each wrap.
Total = Callable[..., list[Array]]
JUMP, REACH = 8, 30  # in the largest usual steps, and in the largest usual distances from the centre


def agree_on_sensors(team: Team, log: Transitions, plain: View) -> View:
    def total(**sums: Any) -> list[Array]:
        return list(team.spread(team.gather({name: np.asarray(each, float) for name, each in sums.items()})).values())

    with np.errstate(all="ignore"):
        view = _with_saturation(total, log, plain)
        before, after = view.saturated(log.observation), view.saturated(log.next_observation)
        view = _with_angles(total, before, after, view)
        return _with_guards(total, before, after, log.depth, view)


def _with_saturation(total: Total, log: Transitions, view: View) -> View:
    """An infinity that mostly lasts means out of range. It stands for a step beyond the last reading in range."""
    before, after, sides = log.observation, log.next_observation, np.array([-np.inf, np.inf])[:, None, None]
    edge = np.where(after == sides, before, np.where(before == sides, after, np.nan))
    change = np.abs(after - before)
    seen, lasting, edges, crossings, moved, moves = total(
        seen=(before == sides).sum(1),
        lasting=((before == sides) & (after == sides)).sum(1),
        edges=np.nansum(np.where(np.isfinite(edge), edge, 0), 1),
        crossings=np.isfinite(edge).sum(1),
        moved=_band(change, 0.4, 0.9),
        moves=np.isfinite(change).sum(0),
    )
    beyond = edges / np.maximum(crossings, 1) + np.sign(sides[:, 0]) * moved / np.maximum(moves, 1)
    return replace(view, infinite=np.where(2 * lasting > seen, beyond, np.nan))


def _with_angles(total: Total, before: Array, after: Array, view: View) -> View:
    """An angle moves in small steps, but for some of about one period: its declared range, 2π or 360."""
    low, high = view.bounds
    periods = np.array([high - low, 0 * view.period + 2 * np.pi, 0 * view.period + 360])
    turns = np.abs(after - before) / periods[:, None]
    moved, moves = total(
        moved=[_band(each, 0.8, 0.95) for each in np.minimum(turns, np.abs(1 - turns))], moves=np.isfinite(turns).sum(1)
    )
    slack = np.minimum(WRAP, JUMP * moved / np.maximum(moves, 1))[:, None]  # or a glitch would pass for a wrap
    is_wrap = (turns > 1 - slack) & (turns < 1)
    wraps, leaps, small, negative = total(
        wraps=is_wrap.sum(1),
        leaps=((turns > WRAP) & (turns < 1) & ~is_wrap).sum(1),
        small=((turns > 0) & (turns < WRAP)).sum(1),
        negative=(is_wrap & (np.minimum(before, after) < 0)).sum(1),
    )
    fits = (leaps < LEAP * wraps) & (small > 2 * wraps)
    # A goal heading never wraps, since it hardly moves. It has the declared bounds of one that does.
    fits[0] |= (view.bounds[:, :, None] == view.bounds[:, None, fits[0]]).all(0).any(1) & (10 * small[0] < small.max())
    chosen = fits.argmax(0), np.arange(view.size)
    period = np.where(fits.any(0), periods[chosen], 0)
    centre = np.where(chosen[0] == 0, (low + high) / 2, (2 * negative[chosen] < wraps[chosen]) * period / 2)
    return replace(view, period=period, centre=np.where(period > 0, centre, 0))


def _with_guards(total: Total, before: Array, after: Array, depth: Array, view: View) -> View:
    """A sensor is guarded once it has jumped out and straight back, or far out, by much more than it usually moves."""
    change = view.wrapped(after - before)
    earlier = np.where(depth[:, None] > 0, np.roll(change, 1, 0), np.nan)
    later = np.where(np.roll(depth, -1)[:, None] > 0, np.roll(change, -1, 0), np.nan)
    lasting = np.abs([change, earlier + change, change + later]).min(0)  # a spike cancels in one of these
    middle, count, moved, moves = total(
        middle=_band(after, 0.25, 0.75),
        count=np.isfinite(after).sum(0),
        moved=_band(lasting, 0.9, 0.98),
        moves=np.isfinite(lasting).sum(0),
    )
    centre = np.where(view.period > 0, view.centre, middle / np.maximum(count, 1))
    spread = total(spread=_band(np.abs(after - centre), 0.8, 0.9))[0] / np.maximum(count, 1)
    spread = np.where(spread > 0, spread, np.abs(centre))
    step = np.where(moved > 0, moved / np.maximum(moves, 1), spread)
    jump, reach = JUMP * step, REACH * np.maximum(step, spread)

    is_far = np.maximum(np.abs(before - centre), np.abs(after - centre)) > reach
    is_spike = np.minimum(np.abs(change), np.abs(later)) - np.abs(change + later) > jump
    is_calm = np.abs(change) <= jump
    low, high = view.bounds
    slack = 1e-6 * np.maximum(np.abs(after), spread)
    wild, missing, outside = total(
        wild=((is_far & (np.abs(change) > jump)) | is_spike).sum(0),
        missing=np.isnan(change).sum(),
        outside=[(is_calm & (after < low - slack)).sum(0), (is_calm & (after > high + slack)).sum(0)],
    )
    is_guarded = (wild > 0) & (jump > 0)
    return replace(
        view,
        bounds=np.where((outside > 0) | (view.period > 0), [[-np.inf], [np.inf]], view.bounds),
        centre=centre,
        reach=np.where(is_guarded, reach, np.inf),
        jump=np.where(is_guarded, jump, np.inf),
        bridges=np.array(is_guarded.any() or missing > 0),
    )


def _band(values: Array, low: float, high: float) -> Array:
    """For each column, the mean of its finite values between two quantiles, times their number."""
    sums = np.zeros(values.shape[1])
    for i, column in enumerate(values.T):
        if count := len(ordered := np.sort(column[np.isfinite(column)])):
            first = int(low * (count - 1))
            sums[i] = count * ordered[first : max(first + 1, int(high * count))].mean()
    return sums
