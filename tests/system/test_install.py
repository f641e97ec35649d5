"""Installed as users install it, outside the checkout."""

import os
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.network import shell

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_init_then_run_works_beside_a_users_own_modules(commands, tmp_path_factory, source):
    venv = tmp_path_factory.mktemp("venv")
    shell(sys.executable, "-m", "venv", venv)
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        shell(venv / "bin/pip", "wheel", "--no-deps", "--wheel-dir", venv, ROOT)
        (package,) = venv.glob("*.whl")
    shell(venv / "bin/pip", "install", "--no-deps", package)
    # The dependencies are borrowed. A path in a .pth file does not bring the editable checkout with it.
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert str(venv) in shell(venv / "bin/python", "-P", "-c", "import agent; print(agent.__file__)")

    for name in ("agent.py", "orchestrator.py"):
        (commands.folder / name).write_text("raise SystemExit('the wrong module')")
    env = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    commands.start(venv / "bin/orchestrator", "init", env=env).finish()
    quick = ["--set", "steps=30", "--set", "policy.effort=0.01", "--out", "run"]
    commands.start(venv / "bin/orchestrator", "run", "topology.yaml", *quick, env=env).finish()
    assert commands.metrics()[-1]["steps"] == 30
