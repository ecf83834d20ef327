"""Particle swarm optimisation with an adaptive inertia weight (section 3.5 of the AQI paper)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hazecast.arrays import Floats

Point = tuple[int, ...]
Fitness = Callable[[Point], float | None]
"""A point's error, or None when the budget is spent."""

INERTIA = (0.4, 0.9)
COGNITIVE, SOCIAL = 1.0, 2.0
# Of an axis, in one iteration. Unbounded, these constants make a swarm bounce between the walls.
TOP_SPEED = 0.5


@dataclass(frozen=True)
class Swarm:
    """The search stops at `threshold`, or after `patience` iterations without a better point.

    It also stops after `trials` points. Inertia falls with whichever of the iterations and the
    trials runs out sooner, or a short search would never leave the top of the cosine.
    """

    particles: int = 4
    iterations: int = 1500
    trials: float = math.inf
    patience: int = 29
    threshold: float = -math.inf


def inertia(progress: float) -> float:
    """The cosine-decreasing inertia weight."""
    lowest, highest = INERTIA
    return lowest + (highest - lowest) * (1 + math.cos(math.pi * progress)) / 2


def velocities(
    velocity: Floats, to_own_best: Floats, to_best: Floats, weight: float, rng: np.random.Generator
) -> Floats:
    """The velocity update."""
    own, social = rng.random((2, *velocity.shape))
    pulled = weight * velocity + COGNITIVE * own * to_own_best + SOCIAL * social * to_best
    return np.asarray(np.clip(pulled, -TOP_SPEED, TOP_SPEED))


def minimise(
    fitness: Fitness, sizes: Sequence[int], start: Point, seed: int, swarm: Swarm
) -> dict[Point, float]:
    """Search a grid with `sizes` points along its axes, and return the points tried, in order.

    The first particle sets out from `start`. No point is evaluated twice, and a seed and a fitness
    always give the same path, so replaying the recorded errors resumes a search.
    """
    rng, size = np.random.default_rng(seed), np.array(sizes)
    position: Floats = rng.random((swarm.particles, len(size)))  # in the unit cube
    position[0] = (np.array(start) + 0.5) / size
    velocity: Floats = rng.uniform(-TOP_SPEED, TOP_SPEED, position.shape) / 2
    own_best, own_error = position.copy(), np.full(swarm.particles, np.inf)
    tried: dict[Point, float] = {}
    stalled = 0
    for iteration in range(swarm.iterations):
        record = own_error.min()
        for particle, cell in enumerate(np.minimum(position * size, size - 1).astype(int)):
            point = tuple(cell.tolist())
            error = tried[point] if point in tried else fitness(point)
            if error is None:
                return tried
            tried[point] = error
            if error <= swarm.threshold or len(tried) >= swarm.trials:
                return tried
            if error < own_error[particle]:
                own_best[particle], own_error[particle] = position[particle], error
        stalled = 0 if own_error.min() < record else stalled + 1
        if stalled >= swarm.patience:
            break
        weight = inertia(max(iteration / swarm.iterations, len(tried) / swarm.trials))
        best = own_best[own_error.argmin()]
        velocity = velocities(velocity, own_best - position, best - position, weight, rng)
        position = position + velocity
        velocity = np.where((position < 0) | (position > 1), -velocity / 2, velocity)
        position = position.clip(0, 1)
    return tried
