"""A run: what the trainer hands to the exporter."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from hazecast.errors import HazecastError
from hazecast.fitting.recipe import Recipe
from hazecast.history import History, Span
from hazecast.inputs.catalogue import Inputs
from hazecast.network import Network
from hazecast.record import Record
from hazecast.sealed import Contents, Sealed

READINGS_FILE = "readings.safetensors"


class Fitted(Record):
    """The base that all subgraphs share, with its errors on validation."""

    steps: int
    seconds: float
    mae: float
    persistence_mae: float


class Checkpoint(Record):
    """One subgraph's attempt to beat the base, which it keeps unless `specialised`.

    `shape` indexes the model's `shapes`, of which there are several only if heads were thinned.
    `started_from` is the neighbour whose weights it set out with, or None for the base. The errors
    are on validation, and None where there was no attempt.
    """

    shape: int = 0
    started_from: int | None = None
    specialised: bool = False
    base_mae: float | None = None
    tried_mae: float | None = None


class Trial(Record):
    """One point of APSO's search, and its MAE on validation after a short fit."""

    values: dict[str, float]
    mae: float
    seconds: float


def model_format(inputs: Inputs, shape: Mapping[str, JsonValue]) -> int:
    """The lowest format of a run or a bundle whose readers can build this model."""
    return 4 if shape.get("habits") else inputs.format


class TrainedModel(Record):
    inputs: Inputs
    shapes: tuple[dict[str, JsonValue], ...]
    preset: str
    recipe: Recipe
    trials: tuple[Trial, ...]
    base: Fitted
    checkpoints: tuple[Checkpoint, ...]


class RunContents(Contents):
    request: str
    minutes: float | None
    network: Network
    span: Span
    models: dict[str, TrainedModel]

    @property
    def format(self) -> int:
        formats = (model_format(model.inputs, model.shapes[0]) for model in self.models.values())
        return max(self.network.format, *formats)


def frozen_file(model: str, shape: int) -> str:
    return f"{model}-frozen-{shape}.safetensors"


def checkpoint_file(model: str, subgraph: int) -> str:
    return f"{model}-{subgraph}.safetensors"


@dataclass(frozen=True)
class Run:
    folder: Sealed
    contents: RunContents

    @classmethod
    def open(cls, path: Path) -> Self:
        folder = Sealed.open(path, "run")
        return cls(folder, RunContents.model_validate(folder.manifest.contents))

    def history(self) -> History:
        data = self.folder.read(READINGS_FILE)
        return History.from_abridged(data, self.contents.span, self.contents.network)


class Unfinished:
    """Where training keeps its stages' results inside `run`, until the last of them seals it.

    `base` is itself a run, in which every subgraph keeps the base. Nothing here counts once
    `marker` is gone.
    """

    def __init__(self, run: Path) -> None:
        self.run = run
        self.folder = run / "unfinished-training"
        self.marker = self.folder / "request.txt"
        self.base = self.folder / "base"

    @property
    def has_base(self) -> bool:
        return self.marker.is_file() and (self.base / "run.json").is_file()

    def part(self, subgraph: int) -> Path:
        return self.folder / f"subgraph-{subgraph}"

    def waiting(self, network: Network) -> list[int]:
        """The subgraphs that are not done."""
        # Listed, because NFS may remember that a name was absent after another machine wrote it.
        done = {file.parent for file in self.folder.glob("subgraph-*/*.json")}
        return [x for x in range(len(network.neighbours)) if self.part(x) not in done]

    def refuse(self) -> None:
        """Raise between the base and the seal, even if an earlier run is still there."""
        if not self.has_base:
            return
        base, replacing = Run.open(self.base).contents, (self.run / "run.json").exists()
        if waiting := self.waiting(base.network):
            listed = ", ".join(map(str, waiting))
            cause = f"subgraphs {listed} are" if len(waiting) > 1 else f"subgraph {listed} is"
            cause += " not done: repeat `hazecast train`, plain or with --stage subgraph for each"
        elif replacing and Run.open(self.run).contents.request == base.request:
            return
        else:
            cause = "its last stage was cut short: repeat `hazecast train`, plain or for a subgraph"
        earlier = f", or delete {self.folder} to go back to the earlier run" if replacing else ""
        raise HazecastError(f"{self.run} is not a finished run, since {cause}{earlier}.")
