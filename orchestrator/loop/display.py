"""What the user sees of a run: a progress bar on a terminal, plain lines when piped."""

import time
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from ogmarl.errors import printable, silence_output
from orchestrator.results.summary import team_return

WAITING = "waiting for reset"


class Display:
    def __init__(self, total_steps: int, log: Path) -> None:
        self._total, self._log = total_steps, log
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._console.on_broken_pipe = silence_output  # type: ignore[method-assign]
        self._bar = Progress(
            TextColumn("{task.description:<8}"),
            BarColumn(20),
            TextColumn("{task.fields[detail]}"),
            console=self._console,
            transient=True,
            auto_refresh=False,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("start", total=total_steps, detail="")
        self._return = self._phase = ""
        self._first: tuple[float, float] | None = None  # when work was first seen, and how much was done then
        self._share, self._end, self._left = 0.0, 0.0, ""
        self.shown: AbstractContextManager[object] = nullcontext() if self._bar.disable else self._bar

    def note(self, message: str) -> None:
        """For the log alone."""
        with suppress(OSError), self._log.open("a") as log:  # a full disk is reported where data is at stake
            print(time.strftime("%Y-%m-%d %H:%M:%S"), printable(message), file=log)

    def say(self, message: str) -> None:
        self.note(message)
        self._console.print(printable(message))

    def evaluated(self, row: dict[str, Any]) -> None:
        self._return = f"  {team_return(row)}"
        line = f"step {row['steps']}/{self._total}{self._return}  {row['seconds']:.0f} s{self._left}"
        (self.say if self._bar.disable else self.note)(line)

    def update(self, phase: str, steps: int, share_done: float) -> None:
        if phase == WAITING != self._phase:
            (self.say if self._bar.disable else self.note)(f"step {steps}/{self._total}  {WAITING}")
        self._phase = phase
        if phase != "start":
            self._first = since, before = self._first or (time.monotonic(), share_done)
            if share_done > max(before, self._share):
                self._share, self._end = (
                    share_done,
                    since + (time.monotonic() - since) * (1 - before) / (share_done - before),
                )
            if self._end:
                self._left = f"  about {timedelta(seconds=max(1, round(self._end - time.monotonic())))} left"
        if steps == self._total and phase == "evaluate":
            self._left = ""
        detail = f"step {steps}/{self._total}{self._return}{self._left}"
        self._bar.update(self._task, description=phase, completed=steps, detail=detail, refresh=True)
