"""One family's way from checkpoints to a graph: prune, convert, verify, choose and measure."""

import logging
from dataclasses import dataclass

import numpy as np
import safetensors.numpy
import safetensors.torch

from exporter.engines import Engine, engines, milliseconds
from exporter.family import Family
from exporter.gate import Errors, Tolerance, Validation, eager, mae
from exporter.shrinking import cut_by, recovered, smallest
from exporter.verification import fullest_rows, synthetic, verify
from hazecast.bundle import Assignment, Measures, Variant
from hazecast.errors import HazecastError
from hazecast.fitting.importance import importance
from hazecast.fitting.samples import Samples
from hazecast.history import History
from hazecast.models.pruning import Cut, Weights
from hazecast.run import TrainedModel

log = logging.getLogger(__name__)

# Timings are noisy, so anything fancier than the last choice must be faster by this share.
WORTHWHILE = 0.05


@dataclass(frozen=True)
class Wishes:
    """`amount` is the share to prune, or None for as much as the gate allows."""

    tolerance: Tolerance
    amount: float | None
    device: str


@dataclass(frozen=True)
class Product:
    variant: Variant
    assignments: dict[int, Assignment]
    files: dict[str, bytes]


class Workshop:
    """Holds what the families of one model share: its windows and its gate."""

    def __init__(
        self, name: str, trained: TrainedModel, history: History, wishes: Wishes, whole: bool
    ) -> None:
        self.name, self.recipe, self.wishes = name, trained.recipe, wishes
        self.subgraph = subgraph = history.network.subgraph
        layout = trained.inputs.layout(history.network.stations, subgraph)
        self.windows = windows = layout.windows(history.grid)
        rows = history.training_rows(windows.horizon)
        self.training = Samples(windows, rows, subgraph, subgraph >= 0, whole)
        samples = {
            label: Samples(windows, history.validation_rows(), subgraph, subgraph == label, whole)
            for label in range(len(trained.checkpoints))
        }
        self.validation = Validation(samples, whole)

    def make(self, original: Family, index: int) -> Product:
        before = self._torch_errors(original)
        family = self._pruned(original, before)
        largest = max(family.files, key=lambda label: np.sum(self.subgraph == label))
        members = np.flatnonzero(self.subgraph == largest)
        inputs = self.windows.inputs(fullest_rows(self.windows, members)[:1, None], members[None])

        candidates = list(engines(family.typical(), inputs, self.wishes.device))
        weights = family.weights[family.files[largest]]
        (torch_time,) = milliseconds([eager(original.typical())], inputs)
        times = milliseconds([engine.session(weights) for engine in candidates], inputs)
        engine, after, time = self._fastest(family, candidates, times, before)

        def measures(tensors: Weights, parameters: int, time: float, errors: Errors) -> Measures:
            size = sum(tensor.nbytes for tensor in tensors.values())
            return Measures(
                parameters=parameters,
                bytes=size,
                stations=len(members),
                milliseconds=time,
                mae=mae(errors),
            )

        stem = f"{self.name}-graph-{index}"
        variant = Variant(
            shape=family.model.shape.model_dump(mode="json"),
            graph=f"{stem}.onnx",
            frozen=f"{stem}-frozen.safetensors",
            example=f"{stem}-example.safetensors",
            precision=engine.precision,
            optimised=engine.optimised,
            before=measures(original.model.state_dict(), original.parameters, torch_time, before),
            after=measures(engine.frozen | weights, family.parameters, time, after),
        )
        example = synthetic(inputs)
        example |= {file: engine.session(x)(example) for file, x in family.weights.items()}
        files = {
            variant.graph: engine.graph,
            variant.frozen: safetensors.torch.save(engine.frozen),
            variant.example: safetensors.numpy.save(example),
            **{file: safetensors.torch.save(x) for file, x in family.weights.items()},
        }
        assignments = {
            label: Assignment(
                variant=index,
                weights=file,
                mae_before=mae(before, label),
                mae_after=mae(after, label),
            )
            for label, file in family.files.items()
        }
        return Product(variant, assignments, files)

    def _torch_errors(self, family: Family) -> Errors:
        errors: Errors = {}
        for _, labels in family.each():
            errors |= self.validation.errors(eager(family.model), labels)
        return errors

    def _pruned(self, original: Family, before: Errors) -> Family:
        # Without readings to learn from and to validate on, nothing could vouch for a cut.
        if self.wishes.amount == 0 or not before or not self.training:
            return original
        scores = importance(original.typical(), self.training)

        def attempt(cut: Cut) -> tuple[Family, str | None]:
            bare = original.cut(cut)
            # With few readings, recovery may overfit and do more harm than the cut.
            for family in (recovered(bare, self.recipe, self.training), bare):
                breach = self.wishes.tolerance.breach(before, self._torch_errors(family))
                if not breach:
                    break
            log.info(
                "%s at %s parameters: %s.", self.name, f"{bare.parameters:,}", breach or "passes"
            )
            return family, breach

        def passing(cut: Cut) -> Family | None:
            family, breach = attempt(cut)
            return None if breach else family

        if self.wishes.amount is not None:
            return attempt(cut_by(self.wishes.amount, scores))[0]
        return smallest(scores, passing) or original

    def _fastest(
        self, family: Family, candidates: list[Engine], times: list[float], before: Errors
    ) -> tuple[Engine, Errors, float]:
        """The fastest engine that passes the gate, with its errors and its time."""
        ranked = sorted(range(len(times)), key=lambda i: times[i] * (1 + WORTHWHILE) ** i)
        exact = next(candidates[i] for i in ranked if candidates[i].precision == "float32")
        for file, labels in family.each():
            session = exact.session(family.weights[file])
            for label in labels:
                verify(
                    eager(family.model),
                    session,
                    self.windows,
                    np.flatnonzero(self.subgraph == label),
                )
        for engine, time in ((candidates[i], times[i]) for i in ranked):
            after: Errors = {}
            for file, labels in family.each():
                after |= self.validation.errors(engine.session(family.weights[file]), labels)
            breach = self.wishes.tolerance.breach(before, after)
            if engine is exact and breach:
                break
            if engine is exact or (before and not breach):
                return engine, after, time
        raise HazecastError(
            f"No bundle was written, as {self.name} fails the gate: {breach}. "
            "Lower --prune, or raise --tolerance."
        )
