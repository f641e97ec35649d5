"""How long the orchestrator takes to notice a dead agent, and a frozen one.

python -m benchmarks.detection
"""

import signal
import tempfile
import time
from pathlib import Path

from tests.support.commands import Commands, wait_until


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, Commands(Path(scratch)) as commands:
        commands.start("orchestrator", "run", commands.topology(steps=100_000, restarts=0), "--out", "run")
        commands.reach(1)
        for index, number in enumerate([signal.SIGKILL, signal.SIGSTOP]):
            commands.agent_process(index).send_signal(number)
            began = time.monotonic()
            wait_until(lambda index=index: not commands.status()["agents"][index]["up"], "the agent to be down")
            print(f"{number.name}: {time.monotonic() - began:.1f} s")


if __name__ == "__main__":
    main()
