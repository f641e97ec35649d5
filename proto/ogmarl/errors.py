"""Failures that users are told about in words, and the one place that prints them."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class Failure(Exception):
    """The run cannot go on."""

    exit_status = 1


class BadInput(Failure):
    """A topology, argument or file that the user must correct."""

    exit_status = 2


class BadPeer(Failure):
    """Another process sent something that the protocol forbids."""


class EnvironmentFailed(Failure):
    """The user's environment or reward function raised, hung or returned nonsense."""


def printable(text: str) -> str:
    """Users' names must not drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def say(text: str) -> None:
    try:
        print(printable(text), flush=True)
    except BrokenPipeError:
        silence_output()


def silence_output() -> None:
    """For when its reader has left, as `head` does. That must not end a run."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def reported() -> Iterator[None]:
    """Turn a failure into a message and an exit status, with no traceback."""
    try:
        yield
    except (Failure, OSError) as error:
        hint = "; raise the limit with `ulimit -n`" * (getattr(error, "errno", 0) == errno.EMFILE)
        print(printable(f"error: {error}{hint}"), file=sys.stderr)
        raise SystemExit(error.exit_status if isinstance(error, Failure) else 1) from None
