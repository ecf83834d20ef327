"""An MQTT 3.1.1 broker on loopback, for the demo: `python -m hazecast.demo.broker PORT`."""

import asyncio
import logging
import os
import signal
import sys

import click
from amqtt.broker import Broker
from amqtt.errors import BrokerError

ANONYMOUS = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}


async def serve(port: int) -> None:
    listeners = {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}}
    broker = Broker({"listeners": listeners, "plugins": ANONYMOUS})
    try:
        await broker.start()
    except BrokerError as error:
        sys.exit(f"Cannot listen on 127.0.0.1:{port}: {error.__cause__}")
    await asyncio.Event().wait()


@click.command()
@click.argument("port", type=click.IntRange(1, 65535))
def main(port: int) -> None:
    """Serve MQTT 3.1.1 on 127.0.0.1:PORT until stopped."""
    logging.disable()
    # It keeps nothing on disk, and amqtt's own shutdown waits for every client to leave.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os._exit(0))
    asyncio.run(serve(port))


if __name__ == "__main__":
    main()
