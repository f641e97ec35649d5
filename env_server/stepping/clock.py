"""The ticks of `env.period`. Times are passed in."""


class Clock:
    def __init__(self, period: float) -> None:
        self._period = period
        self.tick = 0.0  # when the next step is due

    def start(self, now: float) -> None:
        self.tick = now + self._period

    def overran(self, began: float, ended: float) -> bool:
        """Go on to the next tick, after a step that took from `began` to `ended`. Lost time is not made up."""
        too_long = began - self.tick > self._period / 2 or ended - self.tick > self._period
        self.start(ended if too_long else self.tick)
        return too_long
