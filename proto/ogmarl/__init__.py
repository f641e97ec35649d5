"""What the agents, the environment server and the orchestrator agree on."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ogmarl.usercode.filters import load_policy

__all__ = ["load_policy"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` does not wait for NumPy.
    if name == "load_policy":
        from ogmarl.usercode.filters import load_policy

        return load_policy
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
