import errno
import os
import shutil
import time
from dataclasses import replace

import pytest

from ogmarl import load_policy
from ogmarl.errors import BadInput, Failure
from ogmarl.usercode.filters import ActionFilter
from orchestrator.results.lock import LEASE_SECONDS
from orchestrator.results.runfolder import RunFolder
from tests.support.policies import constant_policy
from tests.support.teams import topology_of

FILTER = "def limit(observation, action): return action.clip(max={})"


@pytest.fixture
def run(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "topology.yaml").write_text("")
    (project / "limiter.py").write_text(FILTER.format(3))
    topology = topology_of(1, action_filter="limiter:limit")
    run = RunFolder.create(project / "runs/first", topology, project / "topology.yaml")
    run.write_policy("agent_0", replace(constant_policy(5), filter=ActionFilter("limiter:limit")).to_bytes())
    return run


@pytest.mark.parametrize("is_from_the_first_release", [False, True])
@pytest.mark.parametrize("carry", [shutil.copytree, shutil.move])
def test_a_copied_or_moved_project_uses_its_own_modules(run, tmp_path, carry, is_from_the_first_release):
    if is_from_the_first_release:
        run.update(relative_source=None)
    carry(tmp_path / "project", tmp_path / "other")
    (tmp_path / "other/limiter.py").write_text(FILTER.format(0.25))
    assert load_policy(tmp_path / "other/runs/first", "agent_0")([0]) == 0.25


def test_a_run_that_leaves_its_project_finds_it_or_says_that_it_is_gone(run, tmp_path):
    moved = shutil.move(run.path, tmp_path / "archive")
    assert load_policy(moved, "agent_0")([0]) == 3
    (tmp_path / "project/limiter.py").rename(tmp_path / "absent_limiter.py")
    shutil.rmtree(tmp_path / "project")
    RunFolder(moved).update(action_filter="absent_limiter:limit")
    policy = replace(constant_policy(5), filter=ActionFilter("absent_limiter:limit"))
    RunFolder(moved).write_policy("agent_0", policy.to_bytes())
    with pytest.raises(BadInput, match="project, which is gone; put the run folder back"):
        load_policy(moved, "agent_0")


def test_carrying_a_run_on_can_be_tried_again_after_a_full_disk(run, tmp_path, monkeypatch):
    (state := run.state / "agent.agent_0" / run.manifest.id).mkdir(parents=True)
    for name in ("spaces.json", "transitions"):
        (state / name).write_text(name)
    room = iter(range(3))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(Failure, match="No space left"):
        patch.setattr(os, "fsync", fsync)
        RunFolder.create(tmp_path / "next", run.topology, run.source, run)
    assert len(list(RunFolder.create(tmp_path / "next", run.topology, run.source, run).state.glob("*/*/*"))) == 2


def test_a_lock_from_another_machine_holds_until_its_lease_ends(run):
    (run.path / "lock").write_text("another-node")
    assert run.is_running()
    with pytest.raises(BadInput, match="is running"), run.driven():
        pass
    os.utime(run.path / "lock", (0, time.time() - LEASE_SECONDS - 1))
    with run.driven():
        assert run.is_running()
    assert not run.is_running()
