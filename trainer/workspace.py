"""A run's folder while it is being trained: whose it is, which stages are done, and sealing it."""

import hashlib
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from hazecast.disk import write_whole
from hazecast.errors import HazecastError
from hazecast.grid import Grid
from hazecast.network import Network
from hazecast.run import (
    READINGS_FILE,
    Checkpoint,
    Run,
    RunContents,
    Unfinished,
    checkpoint_file,
    frozen_file,
)
from hazecast.sealed import Contents, Sealed, check_writable, seal
from trainer.design import edge_weather
from trainer.locks import Locks
from trainer.settings import Settings


class Part(Contents):
    """One subgraph's result for each model. Its folder has the weights that beat the base."""

    checkpoints: dict[str, Checkpoint]


def fingerprint(settings: Settings, network: Network, grid: Grid) -> str:
    """The same for two commands only if they train the same models on the same readings."""
    digest = hashlib.sha256(repr((settings, network, grid.variables, grid.start)).encode())
    if settings.preset == "edge" and (weather := edge_weather(grid)):
        digest.update(repr((weather, settings.unmeasured)).encode())
    if network.areas:
        digest.update(repr(network.areas).encode())
    for hour in grid.values:
        digest.update(hour.tobytes())
    return digest.hexdigest()


def base_network(out: Path) -> Network:
    """The partition that the base was trained on."""
    unfinished = Unfinished(out)
    if unfinished.folder.exists():
        with Locks(out).folder():
            if unfinished.has_base:
                return Run.open(unfinished.base).contents.network
    if unfinished.marker.exists() or not (out / "run.json").exists():
        raise _no_base(out)
    return Run.open(out).contents.network


def _no_base(out: Path) -> HazecastError:
    return HazecastError(f"{out} has no finished base: run `hazecast train --stage base` first.")


class Workspace:
    def __init__(self, out: Path, request: str) -> None:
        self.out, self.request = out, request
        self._unfinished, self._locks = Unfinished(out), Locks(out)
        self.folder = self._unfinished.folder
        self._opened: tuple[bytes, Run] | None = None

    @property
    def resumable(self) -> bool:
        try:
            return self._unfinished.marker.read_text() == self.request
        except FileNotFoundError:
            return False

    def result(self) -> RunContents | None:
        """The finished run of this request, unless it is being trained anew."""
        if self.resumable or not (self.out / "run.json").exists():
            return None
        contents = Run.open(self.out).contents
        return contents if contents.request == self.request else None

    def holds_result(self, minutes: float | None) -> bool:
        result = self.result()
        return result is not None and result.minutes == minutes

    @contextmanager
    def base_stage(
        self, minutes: float | None, overwrite: bool, afresh: bool, deadline: float
    ) -> Iterator[bool]:
        """Hold the stage, and say whether it has work left.

        `overwrite` gives up another run, and `afresh` even this one. A finished run stays whole
        until the new one replaces it.
        """
        check_writable(self.out, "run")
        with self._locks.stage(None, deadline):
            with self._locks.folder():
                if finished := self.holds_result(minutes) and not afresh:
                    self._sweep()
                elif not self.resumable:
                    self._claim(overwrite)
                elif finished := self._unfinished.has_base:
                    self._note(minutes)
            yield not finished

    def keep_base(self, contents: RunContents, files: Mapping[str, bytes]) -> None:
        seal(self._unfinished.base, "run", contents, files)

    @contextmanager
    def subgraph_stage(self, label: int, deadline: float) -> Iterator[Run | None]:
        """Hold the stage, and give the base if it has work left. The last to leave seals the run.

        Each looks after its own result is written, so whichever looks last sees them all.
        """
        with self._locks.stage(label, deadline):
            with self._locks.folder():
                base = self._base()
                todo = base and label in self._unfinished.waiting(base.contents.network)
            yield base if todo else None
            with self._locks.folder():
                if base and self.resumable and not self._unfinished.waiting(base.contents.network):
                    self._seal(Run.open(self._unfinished.base))
                self._sweep()

    def keep_subgraph(self, label: int, part: Part, files: Mapping[str, bytes]) -> None:
        seal(self._unfinished.part(label), "run", part, files)

    def outcome(self, base: Run, name: str, label: int) -> tuple[Checkpoint, bytes]:
        """A finished subgraph's checkpoint for one model, and its weights."""
        folder = Sealed.open(self._unfinished.part(label), "run")
        checkpoint = Part.model_validate(folder.manifest.contents).checkpoints[name]
        holder = folder if checkpoint.specialised else base.folder
        return checkpoint, holder.read(checkpoint_file(name, label))

    def _base(self) -> Run | None:
        """None once the run is sealed."""
        if self.result():
            return None
        if not self.resumable:
            raise HazecastError(
                f"The base in {self.out} has other readings or options: "
                "give every stage the same, apart from --minutes and --device."
            )
        if not self._unfinished.has_base:
            raise _no_base(self.out)
        # Each subgraph asks, and a large network's manifest is slow to check.
        manifest = (self._unfinished.base / "run.json").read_bytes()
        if not self._opened or self._opened[0] != manifest:
            self._opened = manifest, Run.open(self._unfinished.base)
        return self._opened[1]

    def _claim(self, overwrite: bool) -> None:
        taken = (self.out / "run.json").exists() or any(self.folder.glob("*.safetensors"))
        if taken and not overwrite:
            raise HazecastError(
                f"{self.out} holds a run with other readings or options: "
                "choose another --out, or replace it with --overwrite."
            )
        self._locks.check_no_subgraph_runs()
        self._unfinished.marker.unlink(missing_ok=True)
        self._sweep()
        write_whole(self._unfinished.marker, self.request.encode())

    def _note(self, minutes: float | None) -> None:
        """A run goes by the minutes of the latest command, so that repeating that one is idle."""
        base = Run.open(self._unfinished.base)
        if base.contents.minutes != minutes:
            files = {name: base.folder.read(name) for name in base.folder.manifest.files}
            self.keep_base(base.contents.model_copy(update={"minutes": minutes}), files)

    def _seal(self, base: Run) -> None:
        models, files = {}, {}
        for name, trained in base.contents.models.items():
            for index in range(len(trained.shapes)):
                files[frozen_file(name, index)] = base.folder.read(frozen_file(name, index))
            checkpoints = []
            for label in range(len(trained.checkpoints)):
                checkpoint, files[checkpoint_file(name, label)] = self.outcome(base, name, label)
                checkpoints.append(checkpoint)
            models[name] = trained.model_copy(update={"checkpoints": tuple(checkpoints)})
        files[READINGS_FILE] = base.folder.read(READINGS_FILE)
        seal(self.out, "run", base.contents.model_copy(update={"models": models}), files)
        self._unfinished.marker.unlink()

    def _sweep(self) -> None:
        """Remove what no request owns. The marker goes first, so a kill here loses nothing."""
        if self.folder.exists() and not self._unfinished.marker.exists():
            shutil.rmtree(self.folder)
