"""A bundle: everything that serving needs, and no readings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from hazecast.inputs.catalogue import Inputs
from hazecast.network import Network
from hazecast.record import Record
from hazecast.sealed import Sealed


class ExportedModel(Record):
    """`graph` holds the frozen weights, and `weights[j]` the trainable ones of subgraph `j`."""

    inputs: Inputs
    shape: dict[str, JsonValue]
    graph: str
    weights: tuple[str, ...]


class BundleContents(Record):
    network: Network
    trained_until: int
    models: dict[str, ExportedModel]


@dataclass(frozen=True)
class Bundle:
    folder: Sealed
    contents: BundleContents

    @classmethod
    def open(cls, path: Path) -> Self:
        folder = Sealed.open(path, "bundle")
        return cls(folder, BundleContents.model_validate(folder.manifest.contents))

    @property
    def version(self) -> str:
        return self.folder.manifest.checksum[:12]
