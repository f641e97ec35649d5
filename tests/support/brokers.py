"""A user's own broker, open to all, on a port of loopback: python brokers.py PORT"""

import asyncio
import sys

from amqtt.broker import Broker


async def main():
    listener = {"type": "tcp", "bind": f"127.0.0.1:{sys.argv[1]}"}
    anonymous = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    await Broker({"listeners": {"default": listener}, "plugins": anonymous}).start()
    await asyncio.Future()


asyncio.run(main())
