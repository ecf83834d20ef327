import pytest
import torch
from transformers import GPT2Model

from hazecast.errors import HazecastError
from trainer.backbone import narrowed, pretrained

TOKENS = torch.randn(4, 5, 24, generator=torch.Generator().manual_seed(0))


@torch.no_grad()
def test_our_gpt2_computes_what_transformers_does(backbone):
    expected = GPT2Model.from_pretrained(backbone)(inputs_embeds=TOKENS).last_hidden_state
    torch.testing.assert_close(pretrained(str(backbone), 6, 5)(TOKENS), expected)


@torch.no_grad()
def test_narrowing_drops_the_units_that_do_nothing(backbone):
    model = pretrained(str(backbone), 2, 5)
    for dead, layer in enumerate(model.layers):
        for project in (layer.attention.query, layer.attention.key, layer.attention.value):
            project.weight.view(3, 8, 24)[dead] = project.bias.view(3, 8)[dead] = 0
        layer.expand.weight[dead::2] = layer.expand.bias[dead::2] = 0
    small = narrowed(model, width=24, heads=2, channels=48)
    assert small.layers[1].attention.key.weight.shape == (16, 24)
    assert small.layers[1].contract.weight.shape == (24, 48)
    torch.testing.assert_close(small(TOKENS), model(TOKENS))


def test_a_folder_without_gpt2_is_named(tmp_path):
    with pytest.raises(HazecastError, match="Could not load GPT-2 from"):
        pretrained(str(tmp_path), 2, 5)
