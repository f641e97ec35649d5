"""The lock that the one orchestrator of a run holds.

`flock` is exact on one machine, but a shared disk may keep it to that machine, or not have it. So the holder also
writes its host's name into the file and keeps touching it, which other machines take for a lease.
"""

import fcntl
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ogmarl.errors import BadInput

LEASE_SECONDS = 30


def _is_taken(file: IO[bytes], kind: int) -> bool:
    """By another. If not, this process now has it for as long as `file` is open."""
    is_exact = False
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
        is_exact = True
    except BlockingIOError:
        return True
    except OSError:
        pass
    file.seek(0)
    holder = file.read()
    if not holder or (is_exact and holder == socket.gethostname().encode()):
        return False
    return time.time() - os.fstat(file.fileno()).st_mtime < LEASE_SECONDS


def is_held(path: Path) -> bool:
    with suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
        return _is_taken(file, fcntl.LOCK_SH)
    return False


@contextmanager
def held(path: Path) -> Iterator[None]:
    """Released however the process ends: at once on its own machine, and after the lease on others."""
    with path.open("a+b", buffering=0) as file:
        for patience in range(10, -1, -1):  # `status` takes the lock for an instant
            if not _is_taken(file, fcntl.LOCK_EX):
                break
            if not patience:
                raise BadInput(f"{path.parent} is running; see `orchestrator status` and `stop`")
            time.sleep(0.05)
        file.truncate(0)
        with suppress(OSError):  # a full disk is reported where data is at stake
            file.write(socket.gethostname().encode())
        released = threading.Event()

        def renew() -> None:
            while not released.wait(LEASE_SECONDS / 10):
                with suppress(OSError):
                    os.utime(path)

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            released.set()
            file.truncate(0)
