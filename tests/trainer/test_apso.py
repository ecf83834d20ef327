import numpy as np
import pytest

from trainer.apso import Swarm, inertia, minimise

SIZES = (201, 201, 201)
OPTIMUM = np.array([40, 150, 90])


def sphere(point):
    return float((((point - OPTIMUM) / 20) ** 2).sum())


def rastrigin(point):
    x = (point - OPTIMUM) / 20
    return float((x**2 + 10 * (1 - np.cos(2 * np.pi * x))).sum())


def test_inertia_falls_along_a_cosine():
    weights = [inertia(iteration / 1500) for iteration in (0, 500, 750, 1500)]
    assert weights == pytest.approx([0.9, 0.775, 0.65, 0.4])


def best_errors(function):
    swarm = Swarm(patience=1500, threshold=0)
    return [min(minimise(function, SIZES, (0, 0, 0), seed, swarm).values()) for seed in range(5)]


def test_a_patient_swarm_finds_the_bottom_of_a_bowl():
    assert best_errors(sphere) == [0] * 5


def test_among_a_thousand_basins_it_ends_at_the_bottom_of_one_near_the_best():
    errors = best_errors(rastrigin)
    assert errors == pytest.approx(np.round(errors))  # the bottoms are whole numbers
    assert max(errors) <= 5


def test_the_swarm_beats_as_many_random_points():
    wins = 0
    for seed in range(10):
        tried = minimise(sphere, SIZES, (0, 0, 0), seed, Swarm())
        random = np.random.default_rng(seed).integers(201, size=(len(tried), 3))
        wins += min(tried.values()) < min(map(sphere, random))
    assert wins >= 8


def test_no_point_is_evaluated_twice_and_patience_ends_a_flat_search():
    asked = []
    minimise(lambda point: asked.append(point) or 1.0, (3, 3, 3), (1, 1, 1), 0, Swarm())
    assert asked[0] == (1, 1, 1)
    assert len(asked) == len(set(asked))
    assert len(minimise(lambda _: 1.0, (10**6,) * 3, (0, 0, 0), 0, Swarm())) <= 4 * 30


def test_the_search_stops_at_the_threshold():
    *earlier, last = minimise(sphere, SIZES, (0, 0, 0), 0, Swarm(threshold=3)).values()
    assert last <= 3 < min(earlier)


def test_a_search_cut_short_is_the_start_of_the_whole_one():
    whole = minimise(sphere, SIZES, (0, 0, 0), 1, Swarm())
    budget = iter(range(10))
    short = minimise(
        lambda x: None if next(budget, None) is None else sphere(x), SIZES, (0, 0, 0), 1, Swarm()
    )
    assert list(short.items()) == list(whole.items())[:10]


def test_inertia_runs_its_course_within_a_small_budget(monkeypatch):
    seen = []
    monkeypatch.setattr("trainer.apso.inertia", lambda x: seen.append(x) or inertia(x))
    assert len(minimise(sphere, SIZES, (0, 0, 0), 0, Swarm(trials=16))) == 16
    assert seen[:1] == [0.25]
    assert seen[-1] >= 0.75
