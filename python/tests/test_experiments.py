"""The experiments take too long to run here, so this checks that they would start and be judged."""

import importlib
from pathlib import Path

import pytest

tomllib = pytest.importorskip("tomllib")
EXPERIMENTS = Path(__file__).parents[2] / "experiments"


@pytest.fixture
def show(monkeypatch):
    monkeypatch.syspath_prepend(EXPERIMENTS)
    return importlib.import_module("show")


@pytest.mark.parametrize("file", sorted(EXPERIMENTS.glob("shows/*.toml")), ids=lambda it: it.stem)
def test_an_experiment_names_real_measures_and_arms(show, file):
    experiment = tomllib.loads(file.read_text())
    assert experiment["expect"].keys() <= show.MEASURES.keys()

    comparisons = [each for listed in experiment["expect"].values() for each in listed]
    unmeasured = dict.fromkeys(experiment["arms"], float("nan"))
    assert comparisons and not any(show.holds(each, unmeasured) for each in comparisons)


@pytest.mark.parametrize(
    ("comparison", "holds"),
    [
        ("a > 6", False),
        ("a >= 6", True),
        ("a > b", True),
        ("a > 3 b", False),
        ("a = 2 b + 2", True),
        ("a > b + 4.5", False),
    ],
)
def test_a_comparison_is_read_as_written(show, comparison, holds):
    assert show.holds(comparison, {"a": 6, "b": 2}) == holds


def test_only_arms_that_no_claim_rests_on_have_fewer_seeds(show):
    experiment = {"seeds": 10, "other_seeds": 3, "expect": {"return": ["new > 2 none"]}}
    assert [show.seed_count(experiment, arm) for arm in ("new", "none", "no")] == [10, 10, 3]
