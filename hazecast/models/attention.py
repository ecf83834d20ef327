"""Multi-head attention, with the number of heads free of the width so that heads can be pruned."""

import torch
from torch import Tensor, nn

from hazecast.models.pruning import Axis, inputs_of, outputs_of


def attend(query: Tensor, key: Tensor, value: Tensor, heads: int, bias: Tensor | None) -> Tensor:
    """Equations 8 and 10. Tensors are [..., token, heads × size]; `bias` adds to the scores."""
    query, key, value = (
        x.unflatten(-1, (heads, -1)).transpose(-2, -3) for x in (query, key, value)
    )
    scores = query @ key.transpose(-1, -2) * query.shape[-1] ** -0.5
    weights = torch.softmax(scores if bias is None else scores + bias, dim=-1)
    return (weights @ value).transpose(-2, -3).flatten(-2)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int, head_size: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 3 * heads * head_size)
        self.merge = nn.Linear(heads * head_size, width)  # equations 9 and 11

    def forward(self, tokens: Tensor, bias: Tensor | None = None) -> Tensor:
        query, key, value = self.project(tokens).chunk(3, dim=-1)
        return self.merge(attend(query, key, value, self.heads, bias))


def head_axis(heads: int) -> Axis:
    """The heads of a SelfAttention."""
    return Axis(heads, (*outputs_of("project", repeats=3), *inputs_of("merge")))
