"""The demo's child processes, which run the same commands that a user would."""

import shlex
import socket
import subprocess
import sys
from pathlib import Path
from typing import Self

from rich.console import Console

from hazecast.errors import HazecastError


class Processes:
    """Runs commands in one folder, and ends those still running when the block is left."""

    def __init__(self, folder: Path, console: Console) -> None:
        self._folder, self._console = folder, console
        self._started: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # Latest first, so that the agents can still tell the broker that they are offline.
        for process in reversed(self._started.values()):
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()

    def run(self, *arguments: object) -> None:
        """Run `hazecast` to its end, with its output on the terminal."""
        name = str(arguments[0])
        if self._start(name, "hazecast", arguments, None).wait():
            raise HazecastError(f"The demo stopped because `hazecast {name}` failed.")

    def start(self, name: str, *arguments: object, module: str = "hazecast") -> None:
        """Start a command in the background, with its output in a log."""
        with (self._folder / f"{name}.log").open("wb") as log:
            self._start(name, module, arguments, log.fileno())

    def finished(self, name: str) -> bool:
        return self._started[name].poll() is not None

    def check(self) -> None:
        """Fail if any command has."""
        for name, process in self._started.items():
            if process.poll():
                said = (self._folder / f"{name}.log").read_text(errors="replace").strip()
                raise HazecastError(f"The demo's {name} ended with {process.returncode}: {said}")

    def _start(
        self, name: str, module: str, arguments: tuple[object, ...], log: int | None
    ) -> subprocess.Popen[bytes]:
        words = [str(argument) for argument in arguments]
        shown = "hazecast" if module == "hazecast" else f"python -m {module}"
        self._console.print(f"$ {shown} {shlex.join(words)}", style="bold", soft_wrap=True)
        command = [sys.executable, "-m", module, *words]
        self._started[name] = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        return self._started[name]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])
