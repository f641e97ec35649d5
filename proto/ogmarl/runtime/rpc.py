"""gRPC channels and servers, always with mutual TLS, and how failures cross them."""

import functools
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import grpc

from ogmarl import limits
from ogmarl.contract.names import ORCHESTRATOR
from ogmarl.errors import BadInput, BadPeer, Failure, printable
from ogmarl.runtime.credentials import Bundle

PROTOCOL = 3
LONGEST_DETAILS = 6000
OPTIONS = [
    ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
    ("grpc.max_metadata_size", 1 << 17),  # room for a user's traceback in a status
    ("grpc.so_reuseport", 0),  # or two servers would silently share a port
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),  # each channel has a connection of its own
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.max_ping_strikes", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
]
# A ping queues behind the data of its connection. So only one that carries little may be judged by its pings.
PATIENT = [("grpc.http2.ping_timeout_ms", 86_400_000)]
WATCHFUL = [("grpc.keepalive_time_ms", 2000), ("grpc.keepalive_timeout_ms", 6000), ("grpc.http2.ping_timeout_ms", 6000)]

Context = grpc.aio.ServicerContext[Any, Any]


class Unavailable(Failure):
    """The other side cannot be reached or cannot help just now. Trying again may work."""


STATUSES = {
    BadInput: grpc.StatusCode.INVALID_ARGUMENT,
    BadPeer: grpc.StatusCode.FAILED_PRECONDITION,
    Unavailable: grpc.StatusCode.UNAVAILABLE,
}


def dial(address: str, peer: str, bundle: Bundle, pings: list[tuple[str, int]] = PATIENT) -> grpc.aio.Channel:
    """A channel that works only if the process at `address` holds the certificate of `peer`."""
    credentials = grpc.ssl_channel_credentials(
        bundle.authority.encode(), bundle.key.encode(), bundle.certificate.encode()
    )
    return grpc.aio.secure_channel(
        f"dns:///{address}", credentials, [*OPTIONS, *pings, ("grpc.ssl_target_name_override", peer)]
    )


def listen(address: str, bundle: Bundle) -> tuple[grpc.aio.Server, int]:
    """A server that is bound but not started, and its port."""
    server = grpc.aio.server(options=OPTIONS + PATIENT, maximum_concurrent_rpcs=4 * limits.AGENTS)
    credentials = grpc.ssl_server_credentials(
        [(bundle.key.encode(), bundle.certificate.encode())], bundle.authority.encode(), require_client_auth=True
    )
    try:
        return server, server.add_secure_port(address, credentials)
    except RuntimeError:
        raise Failure(f"cannot listen on {address}: the port is busy, or the host is not this machine") from None


def caller(context: Context) -> str:
    """The identity in the client's certificate."""
    return b"".join(context.auth_context().get("x509_common_name", [])).decode()


async def refuse(context: Context, error: Failure) -> None:
    details = printable(str(error))  # gRPC sends no status at all for text that is not UTF-8
    if len(details) > LONGEST_DETAILS:
        details = f"{details[:500]}\n...\n{details[-LONGEST_DETAILS + 500 :]}"
    await context.abort(STATUSES.get(type(error), grpc.StatusCode.ABORTED), details)


def command[Self, Request, Reply](
    handler: Callable[[Self, Request], Awaitable[Reply]],
) -> Callable[[Self, Request, Context], Coroutine[Any, Any, Reply]]:
    """Make `handler` a method that only the orchestrator may call, and whose failures reach it."""

    @functools.wraps(handler)
    async def method(self: Self, request: Request, context: Context) -> Reply:
        if caller(context) != ORCHESTRATOR:
            await context.abort(grpc.StatusCode.PERMISSION_DENIED, f"{caller(context)} is not the orchestrator")
        try:
            return await handler(self, request)
        except (Failure, OSError) as error:
            await refuse(context, error if isinstance(error, Failure) else Failure(str(error)))
            raise

    return method


async def reply[Reply](call: Awaitable[Reply], peer: str) -> Reply:
    """Await a call, and raise what the other side raised, with its name in front."""
    try:
        return await call
    except grpc.aio.AioRpcError as error:
        code, codes = error.code(), grpc.StatusCode
        if code in (codes.UNAVAILABLE, codes.DEADLINE_EXCEEDED, codes.CANCELLED, codes.INTERNAL):
            raise Unavailable(f"{peer}: {error.details()}") from None
        kind = next((kind for kind, status in STATUSES.items() if status == code), Failure)
        raise kind(f"{peer}: {error.details()}") from None
