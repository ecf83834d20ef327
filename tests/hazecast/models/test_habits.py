import numpy as np
import torch

from hazecast.fitting.recipe import Recipe
from hazecast.models.habits import Habits
from hazecast.models.present import Present
from tests.hazecast.inputs.test_background import SPEC


def test_the_daily_cycle_follows_the_hour_of_each_lead_whatever_the_origin():
    habits, hour = Habits(SPEC, state=1), torch.arange(24.0)[None, :, None] * (2 * np.pi / 24)
    with torch.no_grad():
        habits.cycle.bias[[0, 3]] = torch.tensor([1.0, 0.5])
    waves = [wave(turns * hour) for turns in (1, 2) for wave in (torch.sin, torch.cos)]
    context = torch.cat([torch.zeros(1, 24, 2), *waves, torch.zeros(1, 24, 2)], dim=2)
    present = Present(torch.zeros(1, 24, 1, 2), torch.zeros(1, 24, 1, 1), context, training=False)
    gaps = torch.full((1, 24, 96), torch.nan)
    ahead = hour + torch.arange(1, 37) * (2 * np.pi / 24)
    found = habits(gaps, present, gaps, torch.zeros(1, 24, 1))
    torch.testing.assert_close(found, ahead.sin() + 0.5 * (2 * ahead).cos(), atol=1e-5, rtol=0)


def test_decay_spares_the_return_to_the_usual_level():
    sizes = {"batch": 1, "steps": 1, "validation": 1, "levelled": True}
    recipe = Recipe(optimizer="adamw", learning_rate=1, weight_decay=2, **sizes)
    weights = dict(Habits(SPEC, state=1).named_parameters("habits"))
    decays = {name: recipe.decay(name) for name, x in weights.items() if x.ndim > 1}
    assert decays == {"habits.reversion.weight": 0, "habits.cycle.weight": 2}
