"""Topics, sealed payloads, and a broker connection that comes back by itself."""

import asyncio
import logging
import os
import secrets
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import aiomqtt
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from google.protobuf.message import DecodeError, Message

from ogmarl import limits
from ogmarl.errors import BadPeer
from ogmarl.runtime.credentials import FILES
from ogmarl.v1 import control_pb2

KEEPALIVE = 3  # seconds; a silent broker is noticed within twice this
NONCE = 12
log = logging.getLogger(__name__)


def percept_topic(session: str, identity: str) -> str:
    return f"ogmarl/{session}/{identity}/percept"


def action_topic(session: str, identity: str) -> str:
    return f"ogmarl/{session}/{identity}/action"


class Seals:
    """A broker's other listeners and clients are beyond our ACL, so each topic has a key of its own."""

    def __init__(self, keys: Mapping[str, bytes]) -> None:
        self._ciphers = {topic: AESGCM(key) for topic, key in keys.items()}

    def seal(self, topic: str, message: Message) -> bytes:
        nonce = os.urandom(NONCE)
        return nonce + self._ciphers[topic].encrypt(nonce, message.SerializeToString(), None)

    def unseal[Payload: Message](self, topic: str, payload: bytes, kind: type[Payload]) -> Payload:
        if len(payload) > limits.MQTT_BYTES:
            raise BadPeer(f"a message on {topic} is larger than {limits.MQTT_BYTES} bytes")
        try:
            return kind.FromString(self._ciphers[topic].decrypt(payload[:NONCE], payload[NONCE:], None))
        except KeyError, InvalidTag, ValueError, DecodeError:
            raise BadPeer(f"a message on {topic} is malformed, or was not sealed with that topic's key") from None


class Connection:
    """Delivery is at most once. The lock-step protocol repeats what goes unanswered."""

    def __init__(self, settings: control_pb2.Settings, identity: str, tls: Path | None) -> None:
        self._settings, self._identity, self._tls = settings, identity, tls
        self._seals = Seals(settings.keys)
        self._client: aiomqtt.Client | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self.trouble = f"connecting to the broker {settings.broker}"

    def publish(self, topic: str, message: Message) -> None:
        if self._client:
            task = asyncio.create_task(self._publish(self._client, topic, self._seals.seal(topic, message)))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def serve[Payload: Message](
        self, topics: list[str], kind: type[Payload], receive: Callable[[str, Payload], None]
    ) -> None:
        """Hand each message on `topics` to `receive`, for ever. One that is refused changes nothing."""
        while True:
            try:
                async with self._new_client() as client:  # a reused client reports a refused login as success
                    if 0x80 in await client.subscribe([(topic, 0) for topic in topics]):
                        raise aiomqtt.MqttError("it refused a subscription; see its ACL")
                    self._client, self.trouble = client, ""
                    async for message in client.messages:
                        try:
                            topic = message.topic.value
                            receive(topic, self._seals.unseal(topic, message.payload, kind))
                        except BadPeer as error:
                            log.warning("refused: %s", error)
            except aiomqtt.MqttError as error:
                trouble = f"cannot reach the broker {self._settings.broker}: {error}"
                if self._settings.broker.startswith("mqtts") and "timed out" in trouble:
                    trouble += " (as it also does if the broker refuses this certificate; see its log)"
                if trouble != self.trouble:
                    log.warning("%s", trouble)
                self.trouble = trouble
            finally:
                self._client = None
            await asyncio.sleep(0.25)

    @staticmethod
    async def _publish(client: aiomqtt.Client, topic: str, payload: bytes) -> None:
        with suppress(aiomqtt.MqttError):
            await client.publish(topic, payload)

    def _new_client(self) -> aiomqtt.Client:
        url, password = urlsplit(self._settings.broker), self._settings.broker_password
        files = [str(self._tls / name) for name in FILES.values()] if self._tls and url.scheme == "mqtts" else None
        client = aiomqtt.Client(
            url.hostname or "",
            url.port or 0,
            username=self._identity if password else None,
            password=password or None,
            identifier=secrets.token_hex(11),  # a guessed id would let a stranger end this session
            tls_params=aiomqtt.TLSParameters(*files) if files else None,  # type: ignore[arg-type]
            keepalive=KEEPALIVE,
            timeout=2 * KEEPALIVE,
            max_queued_incoming_messages=4 * limits.AGENTS,
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
        )
        client.pending_calls_threshold = 2 * limits.AGENTS
        return client
