"""`agent run`, keeping all that the agent receives, and its latest model, for a test to read."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import cloudpickle

from agent.cli import app
from agent.gossip.exchange import Exchange
from agent.gossip.neighbours import Neighbours
from agent.model.world import World
from agent.process import AgentProcess
from ogmarl.errors import BadPeer
from ogmarl.runtime import rpc
from ogmarl.runtime.mqtt import Seals

NAME = sys.argv[sys.argv.index("--name") + 1]


def before(owner, method, action):
    original = getattr(owner, method)

    def wrapped(*arguments):
        action(*arguments)
        return original(*arguments)

    async def wrapped_rpc(*arguments):
        return await wrapped(*arguments)

    setattr(owner, method, wrapped_rpc if method[0].isupper() else wrapped)
    return original


def keep(kind, source, message):
    with Path(f"{NAME}.received").open("ab") as file:
        cloudpickle.dump((kind, source, message.SerializeToString()), file)


def keep_mqtt(seals, topic, payload, kind):
    with suppress(BadPeer):
        keep("mqtt", topic, unseal(seals, topic, payload, kind))


def die_in_mid_gossip_if_asked(*_):
    if Path(f"{NAME}.die").exists():
        Path(f"{NAME}.die").unlink()
        os.kill(os.getpid(), signal.SIGKILL)


unseal = before(Seals, "unseal", keep_mqtt)
before(Neighbours, "Deliver", lambda _, share, context: keep("gossip", rpc.caller(context), share))
for method in ("Greet", "Join", "Heartbeat", "Checkpoint", "Finish", "Probe", "Fit", "Improve"):
    before(AgentProcess, method, lambda _, request, context: keep("control", rpc.caller(context), request))
before(World, "__init__", lambda _, pooled, *__: Path(f"{NAME}.model").write_bytes(cloudpickle.dumps(pooled)))
before(Exchange, "accept", die_in_mid_gossip_if_asked)
app()
