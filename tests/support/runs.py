"""Run folders with made-up results, for the report."""

from pathlib import Path

from ogmarl.contract.meetings import Assignment
from ogmarl.contract.replay import Replay, Scenery
from ogmarl.v1 import control_pb2 as pb
from orchestrator.results.metrics import Totals
from orchestrator.results.runfolder import RunFolder
from tests.support.teams import topology_of

HOSTILE = ["<script>throw 1</script>", '=cmd|"x"&]]>', "../α\x07"]


def made_up_run(path, returns, optimum=None, finished=True, **keys):
    """One evaluation every 100 steps, in episodes of 50. The first agent earns all."""
    topology = topology_of(HOSTILE, env="lab:anything", steps=100 * max(1, len(returns)), **keys)
    run, totals, rows = RunFolder.create(path, topology, Path("topology.yaml")), Totals(), []
    quality = pb.Quality(transitions=9, error=0.1, no_change_error=1, coverage=0.9, uncertainty=0.3)
    for value in returns:
        totals.steps += 100
        totals.record_time("improve", 2.0)
        report = pb.FitReport(traffic=pb.Traffic(bytes=1000, rounds=4), quality=quality)
        totals.record_fit(dict.fromkeys(HOSTILE, report), Assignment({}, 1, 4, 1e-15))
        rows.append(totals.row(pb.Returns(returns={HOSTILE[0]: value}, steps=250, optimum=optimum), topology, 3))
    run.write_metrics(rows)
    tracks = {name: [(step / 7, i * step / 3) for step in range(101)] for i, name in enumerate(HOSTILE)}
    if returns:
        run.write_replay(Replay(scenery=Scenery(), steps=100, tracks=tracks).model_dump_json())
    run.update(finished=finished)
    return run
