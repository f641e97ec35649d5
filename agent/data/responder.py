"""The agent's half of the lock-step protocol: log what happened, then answer with an action."""

from collections.abc import Callable

from agent.data.log import Log
from agent.data.transitions import Transitions
from ogmarl.arrays import Array
from ogmarl.contract.codec import decode_array, encode_array
from ogmarl.contract.spaces import Spaces
from ogmarl.v1.step_pb2 import Action, Percept


class Responder:
    def __init__(self, session: str, spaces: Spaces, log: Log, act: Callable[..., Array]) -> None:
        self._session, self._spaces, self._log, self._act = session, spaces, log, act
        self._answer = Action()

    def respond(self, percept: Percept) -> Action | None:
        """A repeated percept gets the same answer, and an outdated one gets none."""
        if percept.session != self._session or percept.sequence < self._answer.sequence:
            return None
        if percept.sequence > self._answer.sequence:
            width = Transitions.width(self._spaces)
            for transition in percept.unlogged:
                self._log.append(transition.steps, decode_array(transition.row, width, "a transition", finite=False))
            action = b""
            if percept.HasField("observation"):
                observation = decode_array(
                    percept.observation, self._spaces.observation.size, "a reading", finite=False
                )
                action = encode_array(self._act(observation, percept.step, percept.episode, self._log.recent()))
            self._answer = Action(
                session=self._session,
                sequence=percept.sequence,
                episode=percept.episode,
                step=percept.step,
                action=action,
                logged=self._log.steps,
            )
        return self._answer
