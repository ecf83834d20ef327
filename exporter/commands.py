"""`hazecast export`."""

from pathlib import Path

import click

from hazecast.commands.options import FOLDER, NEW_FOLDER


@click.command()
@click.argument("run", type=FOLDER)
@click.option("--out", type=NEW_FOLDER, required=True, help="The bundle's folder.")
def export(run: Path, out: Path) -> None:
    """Convert a run to ONNX, check it against torch, and write a bundle."""
    from hazecast.run import Run

    opened = Run.open(run)

    from exporter import exporting

    exporting.export(opened, out)
    click.echo(f"The bundle is in {out}.")
