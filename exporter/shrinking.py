"""The search for the smallest model that passes the gate."""

import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import torch
from torch import Tensor

from exporter.family import Family
from exporter.gate import Gate, failure
from hazecast.errors import HazecastError
from hazecast.fitting.fit import Task, fit
from hazecast.fitting.importance import importance
from hazecast.fitting.recipe import Recipe
from hazecast.fitting.samples import Samples
from hazecast.models.base import copied
from hazecast.models.pruning import Cut, strongest

log = logging.getLogger(__name__)

AMOUNTS = (0.25, 0.5, 0.75, 0.875, 0.94, 0.97, 0.985)
RECOVERY_STEPS = 200
LAYER = "gpt2.layers."


def cut_by(amount: float, importance: Mapping[str, Tensor]) -> Cut:
    """Remove about that share of GPT-2, half by depth and half by breadth, sparing one layer.

    Other axes are few and narrow, so they lose only as much as GPT-2's depth does.
    """
    layers: dict[str, float] = {}
    for name, scores in importance.items():
        if name.startswith(LAYER):
            layer = name.rpartition(".")[0]
            layers[layer] = layers.get(layer, 0) + float(scores.sum())
    depth = math.sqrt(1 - amount)
    stay = strongest(torch.tensor(list(layers.values())), round(depth * len(layers))).tolist()
    breadth = (1 - amount) * len(layers) / max(len(stay), 1)
    kept = {
        name: strongest(x, round(len(x) * (breadth if name.startswith(LAYER) else depth)))
        for name, x in importance.items()
    }
    return Cut(kept, tuple(layer for index, layer in enumerate(layers) if index not in stay))


def recovered(family: Family, recipe: Recipe, training: Samples) -> Family:
    """Fine-tune the most shared weights, and move the others by as much.

    It checks itself on training samples, so that validation is still unseen at the gate.
    """
    model = family.typical()
    whole = model.couples_stations
    changes = {
        "optimizer": "adamw",
        "learning_rate": recipe.learning_rate / 4 if recipe.optimizer == "adamw" else 1e-4,
        "batch": 1 if whole else recipe.batch,
        "steps": min(RECOVERY_STEPS, recipe.steps * (recipe.batch if whole else 1)),
        "validation": 8 if whole else 4096,
        "checks": 1,
    }
    start = copied(model.trainable())
    fit(model, Task(recipe.undecayed().model_copy(update=changes), training, training, seed=1))
    moved = {name: end - start[name] for name, end in copied(model.trainable()).items()}
    weights = {
        file: {name: weight + moved[name] for name, weight in old.items()}
        for file, old in family.weights.items()
    }
    return replace(family, weights=weights)


def smallest(
    importance: Mapping[str, Tensor], attempt: Callable[[Cut], Family | None]
) -> Family | None:
    """Bisect the amounts. The deepest cut comes first, as it is the quickest to try."""
    by_size = {_size(cut): cut for cut in (cut_by(x, importance) for x in AMOUNTS)}
    by_size.pop(_size(cut_by(0, importance)), None)
    cuts, best = list(by_size.values()), None
    passed, failed, index = -1, len(cuts), len(cuts) - 1
    while failed - passed > 1:
        if family := attempt(cuts[index]):
            passed, best = index, family
        else:
            failed = index
        index = (passed + failed) // 2
    return best


def _size(cut: Cut) -> tuple[int, ...]:
    return (len(cut.dropped), *(len(kept) for kept in cut.kept.values()))


def pruned(
    original: Family, amount: float | None, gate: Gate, recipe: Recipe, training: Samples
) -> Family:
    """The family cut by `amount`, or else by as much as passes the gate."""
    if amount == 0:
        return original
    if not gate.before or not training:
        reason = f"{original.name} has no readings in the run to recover and validate a cut on"
        if amount:
            raise HazecastError(f"{reason}: leave out --prune.")
        log.warning("%s, so it is not pruned.", reason)
        return original
    scores = importance(original.typical(), training)

    def attempt(cut: Cut) -> Family | None:
        bare = original.cut(cut)
        family = recovered(bare, recipe, training)
        # Unasked, accuracy is only given up for size: a tenth of the parameters buys a tenth.
        share = 1.0 if amount else 1 - bare.parameters / original.parameters
        breach = gate.first_breach(family, share)
        # With few readings, recovery may overfit and do more harm than the cut.
        if breach and not gate.first_breach(bare, share):
            family, breach = bare, None
        log.info("%s at %s parameters: %s.", bare.name, f"{bare.parameters:,}", breach or "passes")
        if breach and amount:
            raise failure(original, breach)
        return None if breach else family

    return (attempt(cut_by(amount, scores)) if amount else smallest(scores, attempt)) or original
