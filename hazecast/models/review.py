"""How STLLM sums up the present against its background.

Shapes: W windows, S stations.
"""

import torch
from torch import Tensor, nn

from hazecast.inputs.series import CONTEXT, SeriesInputs

PAST_HOURS = 24
# A year holds few pollution episodes, and with every feature in view a model learns them by heart.
FEATURE_DROPOUT = 0.2


class Review(nn.Module):
    """If `selective`, each feature has a gain. No decay holds those, so a few can outweigh many."""

    def __init__(
        self, inputs: SeriesInputs, width: int, token: int, dropout: float, selective: bool
    ) -> None:
        super().__init__()
        assert inputs.background
        size = PAST_HOURS + inputs.background.features(len(inputs.scales)) + inputs.features
        self.embed = nn.Sequential(nn.Linear(size, width), nn.GELU(), nn.Dropout(dropout))
        self.refine = nn.Sequential(nn.Linear(width, width), nn.GELU())
        self.token = nn.Linear(width, token)
        self.log_gains = nn.Parameter(torch.zeros(size)) if selective else None

    def forward(self, past: Tensor, present: Tensor, background: Tensor) -> tuple[Tensor, Tensor]:
        """GPT-2's last token [W, S, token], and the state [W, S, width] that it is made of."""
        features = torch.cat([past[..., -PAST_HOURS:], background, present[..., :-CONTEXT]], dim=2)
        features = torch.where(features.isnan(), 0, features)
        if self.training:
            features = features * (torch.rand_like(features) > FEATURE_DROPOUT)
            features = features / (1 - FEATURE_DROPOUT)
        features = torch.cat([features, present[..., -CONTEXT:]], dim=2)
        state = self.embed(features if self.log_gains is None else features * self.log_gains.exp())
        state = state + self.refine(state)
        return self.token(state), state
