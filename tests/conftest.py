import os
from pathlib import Path

os.environ["PYTHONPATH"] = str(Path(__file__).parent / "support/strict")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture
def commands(tmp_path):
    from tests.support.commands import Commands

    with Commands(tmp_path) as started:
        yield started


@pytest.fixture
def hold(commands):
    """The file that keeps `lab:Slider` crawling."""
    (commands.with_environments().folder / "hold").touch()
    return commands.folder / "hold"
