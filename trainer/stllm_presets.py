"""The two presets of STLLM."""

from hazecast.fitting.recipe import Recipe
from hazecast.grid import Grid
from hazecast.inputs.background import Background
from hazecast.inputs.scaling import Frame, Scale
from hazecast.inputs.stllm import StllmInputs
from hazecast.models.gpt2 import Gpt2
from hazecast.models.spatiotemporal import BlockShape
from hazecast.models.stllm import Stllm, StllmShape
from hazecast.stations import Stations
from hazecast.variables import POLLUTANTS
from trainer.backbone import narrowed, pretrained
from trainer.design import (
    RINGS_KM,
    TREND_LAGS,
    Design,
    edge_scales,
    edge_weather,
    restrained_recipe,
)
from trainer.settings import Settings


def edge(training: Grid, stations: Stations, settings: Settings) -> Design:
    """Trains in minutes on a CPU, and uses every variable."""
    scales = edge_scales(training, settings)
    inputs = StllmInputs(
        scales=scales,
        weather=edge_weather(training),
        frame=Frame.around(stations),
        rings_km=RINGS_KM,
        trend_lags=TREND_LAGS,
        lags=(0, 1, 3, 6, 12, 24, 48),
        background=_background(scales),
    )
    gpt2 = narrowed(
        pretrained(settings.backbone, layers=2, tokens=5), width=64, heads=1, channels=128
    )
    shape = StllmShape(
        step_hours=24,
        patch_hours=24,
        block=BlockShape(width=32, heads=4, head_size=8),
        passed_channels=32,
        gpt2=gpt2.shape,
        summary=256,
        dropout=0.2,
        loss="mae",
        habits=True,
    )
    return Design(inputs, _around(gpt2, inputs, shape), restrained_recipe(training))


def paper(training: Grid, stations: Stations, settings: Settings) -> Design:
    """Sections 4.3 and 5.1.4 as written."""
    inputs = StllmInputs(
        scales=(Scale.standard("pm25", "linear", training.series("pm25")),),
        frame=Frame.around(stations),
        rings_km=(),
        lags=(),
    )
    gpt2 = pretrained(settings.backbone, layers=6, tokens=8)
    shape = StllmShape(
        step_hours=1,
        patch_hours=12,
        block=BlockShape(width=64, heads=4, head_size=16),
        passed_channels=1,
        gpt2=gpt2.shape,
        summary=0,
        dropout=0,
        loss="mse",
    )
    batch, epochs = 32, 20  # the paper gives no number of epochs, nor equation 14's penalty
    recipe = Recipe(
        optimizer="sgd",
        learning_rate=2e-4,
        weight_decay=1e-4,
        batch=batch,
        steps=epochs * len(training.values) // batch,
        validation=256,
        levelled=False,
    )
    return Design(inputs, _around(gpt2, inputs, shape), recipe)


def _background(scales: tuple[Scale, ...]) -> Background:
    pollutants = (i for i, x in enumerate(scales) if x.variable in POLLUTANTS)
    return Background(
        mean_days=(1, 2, 4, 7, 14, 28),
        norm_days=7,
        rings_km=(25, 150, 400),
        ring_lags=(0, 3, 6, 12, 18, 24, 48),
        sectors_km=(25, 250, 900),
        sector_lags=(0, 6, 24),
        sector_channels=tuple(pollutants)[1:],
        waves=16,
    )


def _around(gpt2: Gpt2, inputs: StllmInputs, shape: StllmShape) -> Stllm:
    model = Stllm(inputs, shape)
    model.gpt2 = gpt2
    return model
