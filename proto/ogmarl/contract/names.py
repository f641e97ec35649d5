"""Safe forms of users' names, and the random state that is derived from them."""

import hashlib
import json
import re

import numpy as np

ORCHESTRATOR = "orchestrator"
ENV_SERVER = "env-server"


def slug(name: str) -> str:
    """A form of `name` that is safe in a path, topic or certificate, and that no other name has."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,31}", name):
        return name
    readable = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:24] or "x"
    return f"{readable}.{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def identity(agent: str) -> str:
    """What an agent is called in certificates, logins, topics and folders."""
    return f"agent.{slug(agent)}"


def derive_seed(seed: int, *purpose: str | int) -> int:
    """A 31-bit seed that depends on the run's seed and on what it is for, and on nothing else."""
    return int.from_bytes(hashlib.sha256(json.dumps([seed, *purpose]).encode()).digest()[:4]) >> 1


def derive_rng(seed: int, *purpose: str | int) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, *purpose))
