import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hazecast.demo.simulation import simulate
from hazecast.fitting.fit import Task, fit
from hazecast.fitting.recipe import Recipe
from hazecast.fitting.samples import Samples
from hazecast.models.base import copied
from hazecast.models.stllm import Stllm
from trainer import stllm_presets
from trainer.settings import Settings

STATIONS, GRID = simulate(stations=4, days=30)
RECIPE = Recipe(
    optimizer="adamw",
    learning_rate=3e-3,
    weight_decay=0.1,
    batch=32,
    steps=24,
    validation=256,
    levelled=True,
    checks=4,
)


@pytest.fixture
def fresh(backbone):
    def make(**changes):
        torch.manual_seed(0)
        design = stllm_presets.edge(GRID, STATIONS, Settings(backbone=str(backbone)))
        subgraph = np.zeros(4, int)
        windows = design.inputs.layout(STATIONS, subgraph).windows(GRID)
        training, validation = (
            Samples(windows, rows, subgraph, subgraph == 0, False)
            for rows in (np.arange(560), np.arange(600, 720))
        )
        return design.model, Task(RECIPE.model_copy(update=changes), training, validation, seed=0)

    return make


def test_a_resumed_fit_ends_with_the_weights_of_an_uninterrupted_one(fresh, tmp_path):
    straight, task = fresh()
    expected = fit(straight, task)
    assert expected.best_mae < expected.persistence_mae

    def interrupt(standing):
        if standing.step == 15:
            raise KeyboardInterrupt

    task = replace(task, state_file=tmp_path / "state.safetensors")
    with pytest.raises(KeyboardInterrupt):
        fit(fresh()[0], task, report=interrupt)
    resumed, steps = fresh()[0], []
    fit(resumed, task, report=lambda standing: steps.append(standing.step))
    assert 6 < steps[0] <= 15
    torch.testing.assert_close(resumed.state_dict(), straight.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("steps_taken", [6, 8])
def test_a_fit_begins_anew_over_the_state_of_an_earlier_releases_model(
    fresh, tmp_path, steps_taken, caplog
):
    straight, task = fresh(steps=8, checks=2)
    fit(straight, task)

    def interrupt(standing):
        if standing.step == steps_taken:
            raise KeyboardInterrupt

    task, model = replace(task, state_file=tmp_path / "state.safetensors"), fresh()[0]
    inputs = model.inputs.model_copy(update={"background": None})
    everyone, shape = np.zeros(4, int), model.shape.model_copy(update={"habits": False})
    windows = inputs.layout(STATIONS, everyone).windows(GRID)
    plain = Samples(windows, np.arange(560), everyone, everyone == 0, False)
    earlier = replace(task, training=plain, validation=plain)
    with pytest.raises(KeyboardInterrupt):
        fit(Stllm(inputs, shape), earlier, report=interrupt)
    fit(model, task)
    assert "starts anew" in caplog.text
    torch.testing.assert_close(model.state_dict(), straight.state_dict(), rtol=0, atol=0)


def test_another_seed_gives_other_weights(fresh):
    (first, task), second = fresh(steps=4), fresh()[0]
    fit(first, task)
    fit(second, replace(task, seed=1))
    assert not torch.equal(first.output.weight, second.output.weight)


def test_a_fit_that_only_gets_worse_stops_early_and_keeps_what_it_came_with(fresh):
    model, task = fresh(learning_rate=50.0, steps=100, checks=20, patience=2)
    before = copied(model.trainable())
    standing = fit(model, task)
    assert standing.step <= 11
    assert standing.best_mae == standing.first_mae
    torch.testing.assert_close(copied(model.trainable()), before)


def test_training_sets_out_from_the_given_weights(fresh):
    neighbour, task = fresh()
    learned = fit(neighbour, task)
    model, task = fresh(steps=1, learning_rate=1e-9)
    standing = fit(model, task, start=neighbour.trainable())
    assert standing.first_mae == pytest.approx(standing.persistence_mae, rel=1e-3)
    assert standing.best_mae == pytest.approx(learned.best_mae, rel=1e-3)


def test_a_deadline_ends_a_fit_that_has_steps_left(fresh):
    model, task = fresh(steps=10**9)
    standing = fit(model, replace(task, deadline=time.monotonic() + 0.5))
    assert standing.progress == 1
    assert 1 <= standing.step < 10**4


@given(st.integers(1, 300), st.floats(0.01, 1), st.floats(0, 200))
def test_the_schedule_ends_at_the_step_count_or_the_deadline(steps, pace, seconds):
    recipe, progress, taken = RECIPE.model_copy(update={"steps": steps}), 0.0, 0
    while progress < 1:
        taken += 1
        progress = recipe.advance(progress, pace, seconds - taken * pace)
    assert taken <= steps
    assert taken == 1 or taken * pace <= seconds + 1e-6
    assert taken >= min(steps, seconds / pace) - 3


@pytest.mark.gpu
def test_a_fit_on_cuda_learns_in_mixed_precision(fresh):
    model, task = fresh()
    standing = fit(model.cuda(), task)
    assert standing.best_mae < standing.persistence_mae
