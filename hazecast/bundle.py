"""A bundle: everything that serving and fine-tuning need, and no readings."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, JsonValue
from safetensors.numpy import load

from hazecast.arrays import Floats
from hazecast.errors import HazecastError
from hazecast.fitting.recipe import Recipe
from hazecast.inputs.catalogue import Inputs
from hazecast.intervals import Calibration
from hazecast.network import Network
from hazecast.record import Record
from hazecast.run import Trial, model_format
from hazecast.runtime import Session
from hazecast.sealed import Contents, Sealed
from hazecast.variables import VARIABLES
from hazecast.weather import WEATHER

Precision = Literal["float32", "float16", "int8"]
# How far other hardware may stray from the stored example, as a share of its largest value.
EXAMPLE_TOLERANCE: dict[Precision, float] = {"float32": 0.001, "float16": 0.02, "int8": 0.02}


class Measures(Record):
    """For one subgraph's weights and one origin of `stations` stations; MAE is on validation."""

    parameters: int
    bytes: int
    stations: int
    milliseconds: float
    mae: float | None


class Variant(Record):
    """A graph and its frozen weights, which several subgraphs share.

    `example` holds synthetic inputs, and what they give under the name of each weights file.
    """

    shape: dict[str, JsonValue]
    graph: str
    frozen: str
    example: str
    precision: Precision
    optimised: bool
    before: Measures
    after: Measures


class Assignment(Record):
    """One subgraph's variant, its trainable weights, and its validation MAE if it has one."""

    variant: int
    weights: str
    mae_before: float | None
    mae_after: float | None

    @property
    def cold(self) -> bool:
        """Whether the trainer lacked the readings to validate these weights."""
        return self.mae_after is None


class ExportedModel(Record):
    """Readers refuse a key that they do not know, so an optional field is left out when empty."""

    inputs: Inputs
    recipe: Recipe
    variants: tuple[Variant, ...]
    subgraphs: tuple[Assignment, ...]
    trials: tuple[Trial, ...] = Field(default=(), exclude_if=lambda trials: not trials)

    @property
    def format(self) -> int:
        """The lowest format whose readers accept this model."""
        return max(model_format(self.inputs, self.variants[0].shape), 3 if self.trials else 1)


class BundleContents(Contents):
    network: Network
    trained_until: int
    models: dict[str, ExportedModel]
    calibration: Calibration | None = Field(default=None, exclude_if=lambda given: not given)

    @property
    def lookback(self) -> int:
        return max(model.inputs.lookback for model in self.models.values())

    @property
    def variables(self) -> tuple[str, ...]:
        """Those whose readings a model takes."""
        used = {name for model in self.models.values() for name in model.inputs.variables}
        return tuple(name for name in VARIABLES if name in used)

    @property
    def weather(self) -> tuple[str, ...]:
        """The variables whose forecasts a model takes."""
        return tuple(x for x in WEATHER if any(x in m.inputs.weather for m in self.models.values()))

    @property
    def format(self) -> int:
        formats = [model.format for model in self.models.values()]
        return max(*formats, self.network.format, 3 if self.calibration else 1)

    def check_takes_weather(self) -> None:
        if not self.weather:
            raise HazecastError(
                "This bundle cannot use weather, as it was not trained to: train the edge preset "
                "again, on readings that have weather variables or with --weather."
            )


@dataclass(frozen=True)
class Bundle:
    folder: Sealed
    contents: BundleContents

    @classmethod
    def open(cls, path: Path) -> Self:
        folder = Sealed.open(path, "bundle")
        for name in folder.manifest.files:
            folder.read(name)
        return cls(folder, BundleContents.model_validate(folder.manifest.contents))

    @property
    def version(self) -> str:
        return self.folder.manifest.checksum[:12]

    def session(
        self, variant: Variant, weights: str, device: str, threads: int | None = None
    ) -> Session:
        """A session that has repeated the stored example on this machine."""
        read = self.folder.read
        session = self.session_with(variant, load(read(weights)), device, threads)
        example = load(read(variant.example))
        stray = np.abs(session(example) - example[weights]).max() / np.abs(example[weights]).max()
        if not stray <= EXAMPLE_TOLERANCE[variant.precision]:
            raise HazecastError(
                f"On this machine's {device}, {variant.graph} in {self.folder.path} strays "
                f"{stray:.1%} from its stored example: export the run again on hardware like this."
            )
        return session

    def session_with(
        self,
        variant: Variant,
        weights: Mapping[str, Floats],
        device: str,
        threads: int | None = None,
    ) -> Session:
        """A session on any trainable weights of the right shapes."""
        tensors = load(self.folder.read(variant.frozen)) | dict(weights)
        return Session(self.folder.read(variant.graph), tensors, device, variant.optimised, threads)
