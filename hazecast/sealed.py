"""A folder of files with a format version and checksums, which is replaced whole or not at all.

Each file's name carries its checksum, so new files never overwrite those in use, and renaming the
manifest into place switches from the old set to the new in one step.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, JsonValue, ValidationError

from hazecast.disk import check_folder, write_whole
from hazecast.errors import HazecastError
from hazecast.record import Record

Kind = Literal["run", "bundle"]
# Format 2 has models that take weather; format 3 a model's background, a bundle's calibration
# and its APSO trials; format 4 areas and habits. A folder says the lowest format that holds it.
FORMATS: dict[Kind, int] = {"run": 4, "bundle": 4}
STORED_NAME = re.compile(r"[\w-]+\.[0-9a-f]{12}\.(onnx|safetensors)(\.part)?")


class Versioned(BaseModel):
    """What every format of the manifest has."""

    format: int


class Contents(Record):
    """What a folder says of its files."""

    @property
    def format(self) -> int:
        return 1


class Manifest(Record):
    format: int
    checksum: str
    files: dict[Annotated[str, Field(pattern=r"^[\w-]+\.\w+$")], str]
    contents: dict[str, JsonValue]


@dataclass(frozen=True)
class Sealed:
    path: Path
    kind: Kind
    manifest: Manifest

    @classmethod
    def open(cls, path: Path, kind: Kind) -> Self:
        file = path / f"{kind}.json"
        if not file.is_file():
            command = "train" if kind == "run" else "export"
            raise HazecastError(
                f"{path} is not a finished {kind}, since it has no {file.name}: "
                f"`hazecast {command}` makes one."
            )
        text = file.read_bytes()
        try:
            found = Versioned.model_validate_json(text).format
            if found > FORMATS[kind]:
                raise HazecastError(
                    f"{path} has format {found} and this Hazecast reads up to format "
                    f"{FORMATS[kind]}: upgrade Hazecast."
                )
            manifest = Manifest.model_validate_json(text)
        except ValidationError as error:
            raise HazecastError(f"{file} is damaged: copy or make the {kind} again.") from error
        if manifest.checksum != _checksum(manifest.files, manifest.contents):
            raise HazecastError(f"{file} fails its checksum: copy or make the {kind} again.")
        return cls(path, kind, manifest)

    def read(self, name: str) -> bytes:
        digest = self.manifest.files[name]
        file = self.path / _stored_name(name, digest)
        data = file.read_bytes() if file.is_file() else b""
        if hashlib.sha256(data).hexdigest() != digest:
            raise HazecastError(
                f"{file} is missing or fails its checksum: copy or make the {self.kind} again."
            )
        return data

    def stored_files(self) -> list[Path]:
        """The manifest and every file that it lists."""
        stored = (_stored_name(name, digest) for name, digest in self.manifest.files.items())
        return [self.path / name for name in (f"{self.kind}.json", *stored)]


def check_writable(path: Path, kind: Kind) -> None:
    """Refuse a read-only folder, or one of the other kind, whose files would be swept away."""
    check_folder(path, path)
    for other in FORMATS.keys() - {kind}:
        if (path / f"{other}.json").exists():
            raise HazecastError(f"{path} holds a {other}: give the {kind} a folder of its own.")


def seal(path: Path, kind: Kind, contents: Contents, files: Mapping[str, bytes]) -> None:
    check_writable(path, kind)
    digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    stored = {_stored_name(name, digests[name]): data for name, data in files.items()}
    for name, data in stored.items():
        write_whole(path / name, data)
    dumped = contents.model_dump(mode="json")
    manifest = Manifest(
        format=contents.format, checksum=_checksum(digests, dumped), files=digests, contents=dumped
    )
    write_whole(path / f"{kind}.json", manifest.model_dump_json(indent=1).encode())
    for file in path.iterdir():
        if STORED_NAME.fullmatch(file.name) and file.name not in stored:
            file.unlink()


def _stored_name(name: str, digest: str) -> str:
    stem, suffix = name.split(".")
    return f"{stem}.{digest[:12]}.{suffix}"


def _checksum(files: Mapping[str, str], contents: Mapping[str, JsonValue]) -> str:
    return hashlib.sha256(json.dumps([files, contents], sort_keys=True).encode()).hexdigest()
