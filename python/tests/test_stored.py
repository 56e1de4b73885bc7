"""Runs that earlier releases stored, from Python. The Rust tests go through all of theirs."""

import shutil
from pathlib import Path

import pytest

import rollick

HERE = Path(__file__).parent
STORES = [HERE / "stored", HERE.parents[1] / "crates/rollick/tests/stored"]
RUNS = sorted(run for store in STORES for run in store.glob("format-*/*"))


@pytest.mark.filterwarnings("ignore:.*max_steps")
@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}/{run.name}")
def test_a_stored_run_opens_and_scores_what_it_logged(run):
    agent, log = rollick.load(run), rollick.read_metrics(run)
    limits = {key: agent.config["eval"][key] for key in ("episodes", "max_steps")}
    score = agent.evaluate(**limits).mean_return
    assert (agent.steps, score) == (
        log["step"][-1],
        pytest.approx(log["eval/mean_reward"][-1], 1e-3),
    )


@pytest.mark.parametrize(
    "run", sorted(HERE.glob("stored/format-*/*")), ids=lambda run: run.parent.name
)
def test_the_open_episodes_of_a_gymnasium_environment_are_taken_up(run, tmp_path):
    # An inexact resume would warn, which is an error in these tests.
    copy = shutil.copytree(run, tmp_path / "run")
    assert rollick.load(copy, out=copy).learn().steps == 600
