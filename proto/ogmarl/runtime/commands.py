"""What the three commands share. Heavy imports wait until a command runs, so that `--help` is instant."""

import gc
import os
import resource
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ogmarl.errors import reported

OPEN_FILES = 8192  # enough for the largest team
TopologyPath = Annotated[Path, typer.Argument(help="The topology file.", show_default=False)]
State = Annotated[Path | None, typer.Option(help="For logs and checkpoints. By default, state/ beside the topology.")]
Listen = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Where to listen, if not on the topology's address.")
]


def new_app(description: str) -> typer.Typer:
    app = typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,  # they would print local variables, keys among them
    )

    @app.callback()
    def before_any_command(context: typer.Context) -> None:
        # Libraries read these as they are imported, and the processes that we start inherit them.
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
            os.environ.setdefault(name, "1")  # several default thread pools throttle each other
        os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(2 << 20))  # glibc then gives freed matrices back
        os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(8 << 20))
        os.environ.setdefault("MALLOC_ARENA_MAX", "1")  # or each thread would keep its own freed megabytes
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # we report its failures in our own words
        os.environ.setdefault("GRPC_DNS_RESOLVER", "native")  # its own knows no mDNS name, such as robot0.local
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < OPEN_FILES:
            with suppress(ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, OPEN_FILES) if hard >= 0 else OPEN_FILES, hard))
        gc.set_threshold(20_000)  # collecting during the imports, and at the exit, would take a fifth of `check`
        context.call_on_close(gc.freeze)
        context.with_resource(reported())

    return app


def run_standalone(role: str, topology: Path, name: str | None, state: Path | None, listen: str | None) -> None:
    from ogmarl.contract.entry_points import load_role
    from ogmarl.runtime.launch import standalone

    launch = standalone(topology, name, state or topology.parent / "state", listen)
    load_role(role)(launch, lambda port: None)
