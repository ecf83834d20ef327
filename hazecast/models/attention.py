"""Multi-head attention, with the number of heads free of the width so that heads can be pruned."""

import torch
from torch import Tensor, nn

from hazecast.models.pruning import Axis


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int, head_size: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, heads * head_size)
        self.key = nn.Linear(width, heads * head_size)
        self.value = nn.Linear(width, heads * head_size)
        self.merge = nn.Linear(heads * head_size, width)  # equations 9 and 11

    def forward(self, tokens: Tensor, bias: Tensor | None = None) -> Tensor:
        """Equations 8 and 10, on [..., token, width]. `bias` adds to the scores."""
        query, key, value = (
            project(tokens).unflatten(-1, (self.heads, -1)).transpose(-2, -3)
            for project in (self.query, self.key, self.value)
        )  # [..., head, token, size]
        scores = (query * query.shape[-1] ** -0.5) @ key.transpose(-1, -2)
        weights = torch.softmax(scores if bias is None else scores + bias.to(scores.dtype), dim=-1)
        return self.merge((weights @ value).transpose(-2, -3).flatten(-2))

    def head_axis(self) -> Axis:
        return Axis.between(self.heads, ("query", "key", "value"), ("merge",))
