"""A run's folder while it is being trained: whose it is, and whether training can resume."""

import hashlib
import shutil
from pathlib import Path

from hazecast.errors import HazecastError
from hazecast.grid import Grid
from hazecast.network import Network
from hazecast.run import Run
from hazecast.sealed import check_writable, write_whole
from trainer.settings import Settings


def fingerprint(settings: Settings, network: Network, grid: Grid) -> str:
    """The same for two commands only if they train the same models on the same readings."""
    digest = hashlib.sha256(repr((settings, network, grid.variables, grid.start)).encode())
    for hour in grid.values:
        digest.update(hour.tobytes())
    return digest.hexdigest()


class Workspace:
    def __init__(self, out: Path, request: str) -> None:
        self.out, self.request = out, request
        self.folder = out / "unfinished-training"
        self._marker = self.folder / "request.txt"

    @property
    def resumable(self) -> bool:
        return self._marker.is_file() and self._marker.read_text() == self.request

    def holds_result(self, minutes: float | None) -> bool:
        if self.resumable or not (self.out / "run.json").exists():
            return False
        contents = Run.open(self.out).contents
        return (contents.request, contents.minutes) == (self.request, minutes)

    def claim(self, overwrite: bool) -> None:
        """Make room to train. A finished run stays whole until the new one replaces it."""
        check_writable(self.out, "run")
        if self.resumable:
            return
        taken = (self.out / "run.json").exists() or any(self.folder.glob("*.safetensors"))
        if taken and not overwrite:
            raise HazecastError(
                f"{self.out} holds a run with other readings or options: "
                "choose another --out, or replace it with --overwrite."
            )
        self.clear()
        write_whole(self._marker, self.request.encode())

    def clear(self) -> None:
        if self.folder.exists():
            shutil.rmtree(self.folder)
