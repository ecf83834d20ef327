import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from exporter.gate import Error, Tolerance
from exporter.shrinking import AMOUNTS, cut_by, smallest

BEFORE = {0: Error(900, 90), 1: Error(100, 10)}
IMPORTANCE = {
    "block.temporal.heads": torch.tensor([1.0, 4, 2, 3]),
    **{f"gpt2.layers.{i}.heads": torch.arange(12.0) * x for i, x in enumerate([5, 1, 2, 6, 3, 4])},
    **{f"gpt2.layers.{i}.channels": torch.zeros(3072) for i in range(6)},
}


@pytest.mark.parametrize(
    ("totals", "breach"),
    [
        ((908, 101.9), None),
        ((800, 90), None),
        ((911, 100), "MAE overall rises from 10.000 to 10.110"),
        ((890, 102.1), "MAE in subgraph 1 rises from 10.000 to 10.210"),
        ((float("nan"), 100), "MAE overall"),
    ],
)
def test_the_gate_allows_1_percent_overall_and_2_in_a_subgraph(totals, breach):
    found = Tolerance().breach(BEFORE, {0: Error(totals[0], 90), 1: Error(totals[1], 10)})
    assert found is None if breach is None else found.startswith(breach)


def test_a_cut_keeps_the_most_important_layers_and_heads():
    cut = cut_by(0.75, IMPORTANCE)
    assert cut.dropped == ("gpt2.layers.1", "gpt2.layers.2", "gpt2.layers.4")
    assert cut.kept["gpt2.layers.0.heads"].tolist() == [6, 7, 8, 9, 10, 11]
    assert cut.kept["block.temporal.heads"].tolist() == [1, 3]


def channels(cut):
    return (6 - len(cut.dropped)) * len(cut.kept["gpt2.layers.0.channels"])


@given(st.integers(0, 6 * 3072))
def test_the_search_finds_the_deepest_cut_that_passes_in_four_tries(needed):
    tries = []

    def attempt(cut):
        tries.append(cut)
        return channels(cut) if channels(cut) >= needed else None

    passing = [x for amount in AMOUNTS if (x := channels(cut_by(amount, IMPORTANCE))) >= needed]
    assert smallest(IMPORTANCE, attempt) == min(passing, default=None)
    assert len(tries) <= 4
