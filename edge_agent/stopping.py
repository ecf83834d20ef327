"""Turns SIGTERM and SIGINT into a request that the agent honours between two batches."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Stop:
    """A plain flag, because setting a `threading.Event` from a signal handler can deadlock."""

    asked = False

    def ask(self, *_: object) -> None:
        self.asked = True

    def wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self.asked and time.monotonic() < deadline:
            time.sleep(0.05)


@contextmanager
def stop_on_signals() -> Iterator[Stop]:
    stop = Stop()
    before = {each: signal.signal(each, stop.ask) for each in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield stop
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
