"""A backtest's scores, as data and as tables for the terminal."""

from rich.console import Group
from rich.table import Table

from hazecast.forecasting import Forecaster
from hazecast.grid import Grid
from hazecast.hours import hour_text
from hazecast.inputs.stllm import HORIZON
from hazecast.record import Record
from hazecast.scoring import Scorer, Scores


class Evaluation(Record):
    model: str
    first_origin: str
    last_origin: str
    origins: int
    pm25: Scores


def evaluate(forecaster: Forecaster, grid: Grid, origins: range) -> Evaluation:
    observed = grid.select(variables=["pm25"]).select(forecaster.stations.ids).series("pm25")
    scorer = Scorer("pm25", HORIZON, observed, grid.start, forecaster.subgraph)
    for rows in forecaster.backtest(grid, origins):
        scorer.add(rows)
    scores = scorer.scores()
    return Evaluation(
        model=forecaster.model,
        first_origin=hour_text(origins[0]),
        last_origin=hour_text(origins[-1]),
        origins=len(origins),
        pm25=scores,
    )


def tables(evaluation: Evaluation) -> Group:
    return Group(
        f"{evaluation.origins:,} origins from {evaluation.first_origin} "
        f"to {evaluation.last_origin}",
        score_table("PM2.5 error, µg/m³", evaluation.pm25),
    )


def score_table(title: str, scores: Scores) -> Table:
    coverage = scores.interval_coverage
    caption = None if coverage is None else f"The 80% intervals held {coverage:.1%} of readings."
    table = Table("", title=title, caption=caption)
    for method in ("Hazecast", "Persistence", "Hist. average"):
        table.add_column(f"{method}\nMAE / RMSE", justify="right")
    table.add_column("Skill", justify="right")
    for section in (
        {"All": scores.overall},
        {f"{band} h": score for band, score in scores.by_band.items() if len(scores.by_band) > 1},
        {f"Subgraph {label}": score for label, score in scores.by_subgraph.items()},
    ):
        for name, score in section.items():
            methods = (score.model, score.persistence, score.historical_average)
            errors = (f"{method.mae:.2f} / {method.rmse:5.2f}" for method in methods)
            table.add_row(name, *errors, "" if score.skill is None else f"{score.skill:.1%}")
        table.add_section()
    return table
