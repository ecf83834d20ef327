"""Multi-head attention, with the number of heads free of the width so that heads can be pruned."""

import torch
from torch import Tensor, nn

from hazecast.models.pruning import Axis, inputs_of, outputs_of


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int, head_size: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 3 * heads * head_size)
        self.merge = nn.Linear(heads * head_size, width)  # equations 9 and 11

    def forward(self, tokens: Tensor, bias: Tensor | None = None) -> Tensor:
        """Equations 8 and 10, on [..., token, width]. `bias` adds to the scores."""
        # Splitting the weights is much cheaper than splitting what they produce.
        parts = zip(self.project.weight.chunk(3), self.project.bias.chunk(3), strict=True)
        query, key, value = (
            nn.functional.linear(tokens, *part).unflatten(-1, (self.heads, -1)).transpose(-2, -3)
            for part in parts
        )  # [..., head, token, size]
        scores = query @ key.transpose(-1, -2) * query.shape[-1] ** -0.5
        weights = torch.softmax(scores if bias is None else scores + bias.to(scores.dtype), dim=-1)
        return self.merge((weights @ value).transpose(-2, -3).flatten(-2))


def head_axis(heads: int) -> Axis:
    """The heads of a SelfAttention."""
    return Axis(heads, (*outputs_of("project", repeats=3), *inputs_of("merge")))
