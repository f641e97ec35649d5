"""Who is up, who is still waited for, and who is absent. Times are passed in."""

from collections.abc import Iterable


class Presence:
    """An agent that goes down is waited for during `rejoin` seconds. After that it is absent until it is up."""

    def __init__(self, names: Iterable[str], rejoin: float) -> None:
        self._names, self._rejoin = list(names), rejoin
        self.troubles: dict[str, str] = {}
        self._deadlines: dict[str, float] = {}

    def report(self, name: str, trouble: str, now: float) -> bool:
        """`trouble` is empty for an agent that is well. Returns whether it has just gone down or come up."""
        changed = bool(trouble) != (name in self.troubles)
        if trouble:
            self.troubles[name] = trouble
            self._deadlines.setdefault(name, now + self._rejoin)
        elif changed:
            del self.troubles[name], self._deadlines[name]
            if self.up == [name]:  # after an outage of the whole team, the rest are about to follow
                self.wait_again(now)
        return changed

    def wait_again(self, now: float) -> None:
        """Give those that are down another `rejoin` seconds."""
        self._deadlines = dict.fromkeys(self._deadlines, now + self._rejoin)

    def give_up(self, name: str) -> None:
        if name in self._deadlines:
            self._deadlines[name] = 0.0

    @property
    def up(self) -> list[str]:
        return [name for name in self._names if name not in self.troubles]

    def absent(self, now: float) -> list[str]:
        return [name for name in self._names if name in self._deadlines and self._deadlines[name] <= now]

    def is_settled(self, now: float) -> bool:
        """Whether somebody is up, and nobody is still waited for."""
        return bool(self.up) and len(self.absent(now)) == len(self.troubles)
