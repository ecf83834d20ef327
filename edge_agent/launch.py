"""Starts an agent: its model, its state folder, its history, and then its loop."""

import logging
import multiprocessing
import signal
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection as Pipe
from pathlib import Path
from typing import NamedTuple

from edge_agent.settings import Settings
from edge_agent.state import database, locked
from edge_agent.stopping import Stop
from edge_agent.store import Store
from hazecast.errors import HazecastError
from hazecast.files.reading_options import ReadingOptions
from hazecast.mqtt import Broker, Topics


class History(NamedTuple):
    paths: Sequence[Path]
    reading: ReadingOptions


def launch(
    bundle: Path, broker: Broker, topics: Topics, settings: Settings, history: History, stop: Stop
) -> None:
    # Here and not above, so that the process that reads the history loads no ONNX Runtime.
    from edge_agent.agent import Agent
    from hazecast.bundle import Bundle
    from hazecast.forecasting import Forecaster

    forecaster = Forecaster(Bundle.open(bundle), settings.subgraph)
    with locked(settings.state), database(settings.state) as connection:
        if history.paths:
            _backfill_aside(history, forecaster.stations.ids, settings, stop)
        Agent(forecaster, Store(connection), topics, settings).run(broker, stop)


def _backfill_aside(
    history: History, stations: Sequence[str], settings: Settings, stop: Stop
) -> None:
    """Read the history in another process, which takes polars and its memory away with it."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_backfill, args=(history, stations, settings, theirs))
    with ours:
        with theirs:
            process.start()
        while not ours.poll(0.1) and not stop.asked:
            pass
        if stop.asked:
            process.kill()  # it writes in one transaction, so nothing is left half done
        process.join()
        if stop.asked:
            return
        if process.exitcode:
            raise HazecastError(
                f"Reading the history ended with status {process.exitcode}: "
                "if memory ran out, give a shorter history."
            )
        if problem := ours.recv():
            raise HazecastError(problem)


def _backfill(history: History, stations: Sequence[str], settings: Settings, answer: Pipe) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches both processes
    from edge_agent.backfill import backfill

    logging.basicConfig(format="%(message)s")
    for package in ("hazecast", "edge_agent"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        with database(settings.state) as connection:
            backfill(Store(connection), *history, stations, settings, time.time())
    except (HazecastError, OSError) as error:
        answer.send(str(error)[:2000])  # more could fill the pipe, which is read after the exit
    else:
        answer.send("")
