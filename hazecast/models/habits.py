"""What PM2.5 does in any weather: it returns to what is usual, and it follows the sun.

Weight decay draws the rest of STLLM towards no change at all, which is a poor forecast. With these
terms, it draws it towards a plain one.

Shapes: W windows, S stations, Q leads.
"""

import math

import torch
from torch import Tensor, nn

from hazecast.inputs.background import Background
from hazecast.inputs.stllm import HORIZON
from hazecast.models.present import Present
from hazecast.models.review import PAST_HOURS

TURNS = 2  # harmonics of the day


class Habits(nn.Module):
    leads: Tensor

    def __init__(self, background: Background, state: int) -> None:
        super().__init__()
        self.usual = background.usual_features
        self.reversion = nn.Linear(PAST_HOURS + self.usual + 1, HORIZON, bias=False)
        self.cycle = nn.Linear(state, 4 * TURNS)
        for weight in self.parameters():
            nn.init.zeros_(weight)
        turns = torch.arange(1, TURNS + 1)[:, None] * torch.arange(1, HORIZON + 1)
        angle = turns * (2 * math.pi / 24)
        self.register_buffer("leads", torch.cat([angle.cos(), angle.sin()]), persistent=False)

    def forward(self, past: Tensor, present: Present, background: Tensor, state: Tensor) -> Tensor:
        """The change from the latest reading, [W, S, Q]."""
        nearest = present.regions[:, :, 0, :1]
        own = torch.cat([past[..., -PAST_HOURS:], background[..., : self.usual], nearest], dim=2)
        return self.reversion(torch.where(own.isnan(), 0, own)) + self._daily(present, state)

    def _daily(self, present: Present, state: Tensor) -> Tensor:
        """Waves in the solar hour of each lead, and of the origin, whose sizes the state sets."""
        sin, cos = present.sun[..., 0::2], present.sun[..., 1::2]
        a, b, c, d = self.cycle(state).float().chunk(4, dim=2)
        # a sin(origin + lead) + b cos(origin + lead), by the angle sum identities
        ahead = torch.cat([a * sin + b * cos, a * cos - b * sin], dim=2) @ self.leads
        return ahead + (c * sin + d * cos).sum(dim=2, keepdim=True)
