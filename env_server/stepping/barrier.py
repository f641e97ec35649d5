"""The server's half of the lock-step protocol, for one step. It opens no socket."""

from collections.abc import Collection, Mapping

from ogmarl.arrays import Arrays
from ogmarl.contract.codec import decode_array
from ogmarl.contract.spaces import Spaces
from ogmarl.v1.step_pb2 import Action, Percept


class Barrier:
    def __init__(self, percepts: Mapping[str, Percept], spaces: Mapping[str, Spaces]) -> None:
        self.unanswered, self._spaces = dict(percepts), spaces
        self.actions: Arrays = {}

    def receive(self, name: str, answer: Action) -> None:
        """Duplicates and answers to earlier percepts are ignored. Raises BadPeer for a malformed action."""
        percept = self.unanswered.get(name)
        if percept and (answer.session, answer.sequence) == (percept.session, percept.sequence):
            if percept.HasField("observation"):
                size = self._spaces[name].action.size  # NaN passes, since refusing the answer would stall the team
                self.actions[name] = decode_array(answer.action, size, f"the action of {name}", finite=False)
            del self.unanswered[name]

    def is_open(self, absent: Collection[str]) -> bool:
        """Whether the step may be taken. With the whole team away it may not: nobody would learn from it."""
        return all(name in absent for name in self.unanswered) and len(absent) < len(self._spaces)
