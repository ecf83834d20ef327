"""What exporting did to each model, as a table for the terminal."""

from rich.table import Table

from hazecast.bundle import BundleContents, Measures


def report(contents: BundleContents) -> Table:
    table = Table("", caption="Weights of one subgraph. Time for one origin. MAE on validation.")
    for heading in ("Parameters", "Bytes", "Stations", "ms", "MAE"):
        table.add_column(heading, justify="right")
    for name, model in contents.models.items():
        for level, variant in enumerate(model.variants):
            table.add_row(
                f"{name}{f' thinned {level}' if level else ''}, torch", *_cells(variant.before)
            )
            table.add_row(f"  ONNX, {variant.precision}", *_cells(variant.after), end_section=True)
    return table


def _cells(measures: Measures) -> tuple[str, ...]:
    counts = (f"{x:,}" for x in (measures.parameters, measures.bytes, measures.stations))
    mae = "" if measures.mae is None else f"{measures.mae:.3f}"
    return (*counts, f"{measures.milliseconds:.1f}", mae)
