"""The CNN-Bi-LSTM that forecasts the air quality index (sections 3.1 to 3.4 of its paper).

Shapes: W windows, S stations, N sites (4), F features, H hours (6), G groups, V variables in a
group, Q leads (12).
"""

from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn

from hazecast.inputs.cnn_bilstm import HORIZON, PLACE_AND_TIME, SITES, CnnBilstmInputs
from hazecast.models.base import Model
from hazecast.models.layers import unscaled, with_mask
from hazecast.models.outlook import Outlook
from hazecast.models.present import VARIABLE_DROPOUT, Present, dropped
from hazecast.models.pruning import Axis
from hazecast.record import Record
from hazecast.variables import POLLUTANTS

FEWEST_ROWS = 6
PAST_HOURS = 48
OUTPUT_GAIN = 0.3


class CnnBilstmShape(Record):
    """`channels` is 0 for no convolution.

    With `summary`, a hidden layer of that width joins the LSTM's state with the last two days and
    the regions, and the model predicts the change from the latest index. Without, it is the
    published model.
    """

    channels: int
    width: int
    bidirectional: bool
    dropout: float
    summary: int


class CnnBilstm(Model):
    shape: CnnBilstmShape
    rows: Tensor

    def __init__(self, inputs: CnnBilstmInputs, shape: CnnBilstmShape) -> None:
        super().__init__()
        self.inputs, self.shape, self.scale = inputs, shape, inputs.scales[0]
        self.register_buffer("rows", _group_rows(inputs, bool(shape.summary)), persistent=False)
        planes, rows = 2 * len(self.rows), self.rows.shape[1]
        self.convolve = nn.Sequential()
        if shape.channels:
            convolution = nn.Conv2d(planes, shape.channels, kernel_size=3, padding=1)
            self.convolve.extend([convolution, nn.ReLU(), nn.MaxPool2d(2, ceil_mode=True)])
        size = self.convolve(torch.zeros(1, planes, rows, SITES)).numel()
        self.lstm = nn.LSTM(
            size, shape.width, 2, dropout=shape.dropout, bidirectional=shape.bidirectional
        )
        state = shape.width * (1 + shape.bidirectional)
        self.dropout = nn.Dropout(shape.dropout)
        if shape.summary:
            self.summarise = nn.Sequential(
                nn.Linear(state + 2 * PAST_HOURS + inputs.features, shape.summary),
                nn.GELU(),
                nn.Dropout(shape.dropout),
                nn.Linear(shape.summary, shape.summary // 2),
                nn.GELU(),
            )
        self.output = nn.Linear(shape.summary // 2 or state, HORIZON)
        for weight in self.output.parameters():
            nn.init.zeros_(weight)
        if inputs.weather:
            self.outlook = Outlook(inputs, HORIZON, columns=1, summary=shape.summary)

    def forward(
        self,
        sites: Tensor,
        past: Tensor,
        recent: Tensor,
        regions: Tensor,
        context: Tensor,
        weather: Tensor | None = None,
    ) -> Tensor:
        if not self.shape.summary:
            scaled = self.output(self.dropout(self._state(sites))).float()
            return unscaled(scaled, self.scale)[..., None]

        present = Present(recent, regions, context, self.training)
        anchor = present.anchor
        index, others = sites[..., :1, :] - anchor[..., None, None], sites[..., 1:, :]
        if self.training:
            others = dropped(others, VARIABLE_DROPOUT, axis=3)
        state = self._state(torch.cat([index, others], dim=3))
        past = with_mask(past[..., -PAST_HOURS:] - anchor, axis=2)
        hidden = self.summarise(torch.cat([state, past, present.features], dim=2))
        change = OUTPUT_GAIN * self.output(hidden).float()[..., None]
        if weather is not None:
            change = self.outlook(change, present, weather)
        return unscaled(anchor[..., None] + change, self.scale)

    def _state(self, sites: Tensor) -> Tensor:
        """From sites [W, S, N, F, H] to the second LSTM layer's last states [W, S, state]."""
        hours = sites.flatten(0, 1).permute(3, 0, 2, 1)  # [H, W × S, F, N]
        hours = nn.functional.pad(hours, (0, 0, 0, 1), value=torch.nan)
        images = hours.index_select(2, self.rows.flatten()).unflatten(2, self.rows.shape)
        images = with_mask(images, axis=2).flatten(0, 1)  # [H × W × S, 2G, V, N]
        steps = self.convolve(images).flatten(1).unflatten(0, (len(hours), -1))
        states, _ = self.lstm(steps)
        width = self.shape.width
        # The backward direction ends at the first hour.
        last = torch.cat([states[-1, :, :width], states[0, :, width:]], dim=-1)
        return last.unflatten(0, sites.shape[:2])

    def axes(self) -> dict[str, Axis]:
        if not self.shape.channels:
            return {}
        spans = {"convolve.0.weight": 0, "convolve.0.bias": 0}
        spans |= {"lstm.weight_ih_l0": 1, "lstm.weight_ih_l0_reverse": 1}
        return {"convolve.channels": Axis(self.shape.channels, spans)}

    def like(self, weights: Mapping[str, Tensor]) -> Self:
        channels = len(weights.get("convolve.0.bias", ()))
        return type(self)(self.inputs, self.shape.model_copy(update={"channels": channels}))


def _group_rows(inputs: CnnBilstmInputs, summary: bool) -> Tensor:
    """[G, V] features of the pollutant, weather, and place-and-time groups.

    One past the last feature stands for a variable that the network does not measure.
    """
    pollutants = [0] if summary else []
    weather: list[int] = []
    for index, scale in enumerate(inputs.scales[1:], start=1):
        is_pollutant = scale.variable in POLLUTANTS
        (pollutants if is_pollutant else weather).append(index)
    absent = len(inputs.scales) + len(PLACE_AND_TIME)
    # Under a year of readings leaves a season unseen, so only the published model takes it.
    place_and_time = list(range(len(inputs.scales), absent - summary))
    groups = [pollutants, weather, place_and_time]
    rows = max(FEWEST_ROWS, *map(len, groups))
    return torch.tensor([group + [absent] * (rows - len(group)) for group in groups])
