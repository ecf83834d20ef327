import pytest

from hazecast.run import Run
from trainer import search


@pytest.fixture
def train(hazecast, network_files, tmp_path):
    def run(out, *options, status=0):
        hazecast(
            *("train", network_files[0], "--stations", network_files[1], "--out", tmp_path / out),
            *("--model", "cnn-bilstm", "--steps", 10, "--batch", 16, "--trials", 5, *options),
            status=status,
        )
        return None if status else Run.open(tmp_path / out).contents.models

    return run


def test_an_interrupted_search_resumes_without_repeating_a_trial(train, monkeypatch):
    expected = train("straight")
    assert list(expected) == ["cnn-bilstm"]
    trials = expected["cnn-bilstm"].trials
    best = min(trials, key=lambda trial: trial.mae).values
    shape = expected["cnn-bilstm"].shapes[0]
    assert (shape["width"], shape["dropout"]) == (best["width"], best["dropout"])

    calls, real = [], search.trial

    def interrupted_once(*arguments):
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(search, "trial", interrupted_once)
    train("resumed", status=1)
    resumed = train("resumed")["cnn-bilstm"].trials
    assert len(calls) == 5 + 1
    assert [(x.values, x.mae) for x in resumed] == [(x.values, x.mae) for x in trials]


def test_a_trial_that_meets_the_target_ends_the_search(train):
    assert len(train("run", "--target-mae", 1000)["cnn-bilstm"].trials) == 1
