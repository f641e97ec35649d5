"""What is found by name, so that the programs start each other and load tasks without importing them."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any


@cache  # since it reads every installed package
def installed(group: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=f"ogmarl.{group}")}


def load_role(role: str) -> Any:
    return installed("processes")[role].load()
