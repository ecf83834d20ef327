"""A round: gather one model's candidates, put them through the gate, and name the winner."""

import time
from functools import partial
from typing import NamedTuple

from safetensors.numpy import load, save

from edge_agent.learning.gate import MARGIN, MARGIN_TO_REPLACE, Errors, Gate, passes, sound
from edge_agent.learning.ledger import Event, Lineage, Shelf, Version
from edge_agent.learning.pupil import Pupil, Readings
from edge_agent.learning.tensors import Tensors, blended
from hazecast.record import Record
from hazecast.runtime import choose_device

LOCAL = "local"
NO_BETTER = "no_better"


class Plan(Record):
    """The gate has the hours from `start` to `now`. Training, if any, has those before."""

    start: int
    now: int
    train: bool
    seconds: float
    device: str


class Ruling(Record):
    """`judged` are the ids of the offers that the gate has seen. `event` is what came of it."""

    judged: tuple[str, ...] = ()
    winner: Version | None = None
    event: Event | None = None


class _Candidate(NamedTuple):
    version: Version  # without its id, if new
    weights: Tensors
    errors: Errors


def hold(pupil: Pupil, lineage: Lineage, shelf: Shelf, readings: Readings, plan: Plan) -> Ruling:
    """A winner's weights are put on the shelf. Nothing else changes."""
    return _Round(pupil, lineage, shelf, readings, plan).ruling()


class _Round:
    def __init__(
        self, pupil: Pupil, lineage: Lineage, shelf: Shelf, readings: Readings, plan: Plan
    ) -> None:
        self.pupil, self.lineage, self.shelf = pupil, lineage, shelf
        self.readings, self.plan = readings, plan
        self.deadline = time.monotonic() + plan.seconds
        inputs = pupil.exported.inputs
        grid = readings.between(plan.start - inputs.lookback, plan.now + 1)
        session = partial(pupil.session, device=choose_device(plan.device))
        self.gate = Gate(
            inputs, readings.stations, grid, plan.start, session, readings.weather, readings.beyond
        )

    def ruling(self) -> Ruling:
        lineage, train = self.lineage, self.plan.train
        waiting = {offer.version.id for offer in lineage.waiting(self.plan.start)}
        if not (self.gate.open and (train or waiting)):
            return Ruling()
        if not (found := self._stored([lineage.serving])):
            return Ruling()
        (serving,) = found
        offered = [offer.version for offer in lineage.offers.values()]
        offers = self._stored([each for each in offered if train or each.id in waiting])
        news = [each for each in offers if each.version.id in waiting]
        usable = [each for each in offers if sound(each.errors, serving.errors)]
        pool = [self._pooled(serving, usable)] if usable else []

        def clear(candidate: _Candidate) -> bool:
            return passes(candidate.errors, serving.errors, MARGIN_TO_REPLACE)

        built, earlier = pool, []
        if train:
            start = min([*filter(clear, usable), *pool] or [serving], key=_mae)
            built = pool + self._trained(start, serving)
            earlier = self._stored(lineage.versions[:-1])
        passed = [each for each in built if passes(each.errors, serving.errors, MARGIN)]
        passed += filter(clear, news + earlier)
        if not (passed or news or built):
            return Ruling(judged=tuple(waiting))
        best = min(passed or news + built, key=_mae)
        winner = best.version if passed else None
        if winner and not winner.id:
            winner = winner.model_copy(update={"id": self.shelf.put(save(dict(best.weights)))})
        back = winner in lineage.versions
        event = Event(
            kind="refusal" if winner is None else "rollback" if back else "promotion",
            hour=self.plan.now,
            model=self.pupil.name,
            origin=best.version.origin,
            reason=None if passed else NO_BETTER,
            mae=_rounded(best.errors),
            serving_mae=_rounded(serving.errors),
        )
        return Ruling(judged=tuple(waiting), winner=winner, event=event)

    def _stored(self, versions: list[Version]) -> list[_Candidate]:
        """Those that are whole and have not been trained on the gate's hours."""
        candidates = []
        for version in versions:
            own = version == self.lineage.versions[0]
            data = self.pupil.original_bytes if own else self.shelf.get(version.id)
            if data and version.trained_until <= self.plan.start:
                candidates.append(self._tried(version, load(data)))
        return candidates

    def _pooled(self, serving: _Candidate, others: list[_Candidate]) -> _Candidate:
        version = Version(
            id="",
            origin="blend with " + ", ".join(sorted(each.version.origin for each in others)),
            trained_until=max(each.version.trained_until for each in (serving, *others)),
            hops=min(each.version.hops for each in others),
        )
        return self._tried(version, blended(serving.weights, [each.weights for each in others]))

    def _trained(self, start: _Candidate, serving: _Candidate) -> list[_Candidate]:
        from edge_agent.learning.tuning import tuned

        plan = self.plan
        weights = tuned(
            self.pupil, start.weights, self.readings, plan.start, self.deadline, plan.device
        )
        origin = LOCAL if start is serving else f"{LOCAL}, from {start.version.origin}"
        version = Version(id="", origin=origin, trained_until=plan.start)
        return [self._tried(version, weights)] if weights else []

    def _tried(self, version: Version, weights: Tensors) -> _Candidate:
        return _Candidate(version, weights, self.gate.errors(weights))


def _mae(candidate: _Candidate) -> float:
    return candidate.errors.mae


def _rounded(errors: Errors) -> float | None:
    return round(errors.mae, 2) if errors.mae < float("inf") else None
