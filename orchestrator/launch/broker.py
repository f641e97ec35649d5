"""The embedded MQTT broker: on loopback, with a password for each process and an ACL."""

import asyncio
import hmac
import logging
from dataclasses import dataclass, field

from amqtt.broker import Broker
from amqtt.contexts import Action
from amqtt.errors import BrokerError
from amqtt.plugins.base import BaseAuthPlugin, BaseTopicPlugin
from amqtt.session import Session

from ogmarl.contract.names import ENV_SERVER
from ogmarl.errors import Failure
from ogmarl.runtime.launch import Launch, Ready


def is_allowed(user: str, topic: str, writes: bool) -> bool:
    """The server writes percepts and reads actions. An agent does the reverse, for itself."""
    match topic.split("/"):
        case ["ogmarl", _, owner, "percept"]:
            return user == (ENV_SERVER if writes else owner)
        case ["ogmarl", _, owner, "action"]:
            return user == (owner if writes else ENV_SERVER)
    return False


class Passwords(BaseAuthPlugin):
    """amqtt's own password file costs 0.2 s a login. Ours are random, and need no slow hash."""

    @dataclass
    class Config:
        passwords: dict[str, str] = field(default_factory=dict)

    async def authenticate(self, *, session: Session) -> bool:
        expected = self._get_config_option("passwords").get(session.username)
        right = expected is not None and hmac.compare_digest(expected.encode(), (session.password or "").encode())
        return right and not session.will_flag  # amqtt lets a will pass the ACL


class Acl(BaseTopicPlugin):
    async def topic_filtering(
        self, *, session: Session | None = None, topic: str | None = None, action: Action | None = None
    ) -> bool:
        return is_allowed(session.username or "" if session else "", topic or "", action == Action.PUBLISH)


async def _serve(launch: Launch, ready: Ready) -> None:
    logging.basicConfig(level=logging.ERROR)
    broker = Broker(
        {
            "listeners": {"default": {"type": "tcp", "bind": launch.listen}},
            "plugins": {f"{__name__}.Passwords": {"passwords": launch.passwords}, f"{__name__}.Acl": {}},
        }
    )
    try:
        await broker.start()
    except BrokerError as error:
        raise Failure(f"cannot listen on {launch.listen}: {error.__cause__}") from None
    ready(broker._servers["default"].instance.sockets[0].getsockname()[1])  # type: ignore[index]
    await asyncio.Future()


def serve(launch: Launch, ready: Ready) -> None:
    asyncio.run(_serve(launch, ready))
