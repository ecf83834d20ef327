"""A run: what the trainer hands to the exporter."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from hazecast.fitting.recipe import Recipe
from hazecast.history import History, Span
from hazecast.inputs.catalogue import Inputs
from hazecast.network import Network
from hazecast.record import Record
from hazecast.sealed import Sealed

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
    `started_from` is the neighbour whose weights it set out with. The errors are on validation,
    and None where there was no attempt.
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


class TrainedModel(Record):
    inputs: Inputs
    shapes: tuple[dict[str, JsonValue], ...]
    preset: str
    recipe: Recipe
    trials: tuple[Trial, ...]
    base: Fitted
    checkpoints: tuple[Checkpoint, ...]


class RunContents(Record):
    request: str
    minutes: float | None
    network: Network
    span: Span
    models: dict[str, TrainedModel]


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
