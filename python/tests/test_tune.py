"""`rollick tune`, with the study read back through Optuna."""

import json
import signal

import optuna
import pandas
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

import rollick
from commands import as_json, finish, run, start, wait_until

POOR = """
steps = 30_000
env = { id = "CartPole-v1", n_envs = 4 }
algo = { learning_rate = 1e-5, n_steps = 1024, n_epochs = 1 }
tune = { n_seeds = 2, n_final_seeds = 4 }
"""
BRIEF = """
steps = 512
env.id = "CartPole-v1"
algo.n_steps = 128

[tune]
n_seeds = 1
n_final_seeds = 2

[tune.space]
"""


def trials(folder):
    storage = JournalStorage(JournalFileBackend(str(folder / "study.log")))
    return optuna.load_study(study_name="rollick", storage=storage).trials


def states(folder):
    return [trial.state.name for trial in trials(folder)]


def test_thirty_trials_mend_a_poor_config(tmp_path):
    (tmp_path / "poor.toml").write_text(POOR)
    result = as_json(tmp_path, "tune poor.toml --trials 30 --jobs 1 --threads 1")
    study = tmp_path / "runs/tune-poor"

    def score(config):
        agents = (rollick.from_config(config, seed=seed).learn() for seed in range(100, 103))
        return min(agent.evaluate().mean_return for agent in agents)

    assert result["fresh_score"] > 475 and score(study / "best.toml") > 475
    assert score(tmp_path / "poor.toml") < 200
    assert len(states(study)) == 30 and "PRUNED" in states(study)

    best = study / f"trial-{result['trial']}"
    runs = [rollick.load(best / f"seed-{seed}") for seed in range(6)]
    scores = [agent.evaluate(seed=seed).mean_return for seed, agent in enumerate(runs)]
    assert [sum(scores[:2]) / 2, scores[2:]] == [result["search_score"], result["fresh_scores"]]


def test_a_diverged_trial_costs_only_itself(tmp_path):
    space = """
        "algo.learning_rate" = [1e-3, 1e9]
        algo.n_epochs = { low = "2", high = 4e0 }
        algo.gae_lambda = { low = 0, high = 1 }
        network.hidden = [[8], [4, 4]]
        bonus.rnd = ["none", {}]
    """
    (tmp_path / "brief.toml").write_text(BRIEF + space)
    printed, notes = run(tmp_path, "tune brief.toml --trials 8 --set tune.prune=false --out study")

    for trial in trials(tmp_path / "study"):
        has_diverged = float(trial.params["algo.learning_rate"]) > 1
        assert trial.state.name == ("FAIL" if has_diverged else "COMPLETE")
        assert (
            trial.params["algo.n_epochs"] in (2, 3, 4) and 0 < trial.params["algo.gae_lambda"] < 1
        )
    assert set(states(tmp_path / "study")) == {"FAIL", "COMPLETE"}
    assert "diverged" in notes and "algo.learning_rate=0.001" in printed


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_study_survives_being_stopped(how, tmp_path):
    (tmp_path / "brief.toml").write_text(BRIEF + "algo.gamma = { low = 0.5, high = 1 }")
    command, study = "tune brief.toml --steps 30k --trials 5 --out study", tmp_path / "study"

    process = start(tmp_path, command)
    wait_until((study / "trial-2").exists)
    process.send_signal(how)
    finish(process, 130 if how == signal.SIGINT else -how)
    before = trials(study)
    assert "RUNNING" in states(study)
    with (study / "study.log").open("a") as journal:
        journal.write('{"op_code": 5, "work')

    first = as_json(tmp_path, command)
    after = trials(study)
    assert [trial.params for trial in after[:3]] == [trial.params for trial in before[:3]]
    assert len({json.dumps(trial.params) for trial in after}) == len(after) == 5
    assert set(states(study)) <= {"COMPLETE", "PRUNED"}

    assert as_json(tmp_path, command) == first and len(trials(study)) == 5
    assert "other settings" in run(tmp_path, f"{command} --seed 1", status=2)[1]


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        ("algo.gama = [0.9]", 'did you mean "gamma"'),
        ("algo.gamma = { low = 0.9, high = 2 }", "cannot be 2.0"),
        ("algo.gamma = { low = 0, high = 1, log = true }", "low above 0"),
        ("algo.gamma = 0.9", "a list of choices"),
        ("seed = [1, 2]", "cannot be searched"),
    ],
)
def test_a_bad_space_is_refused_before_anything_is_written(space, cause, tmp_path):
    (tmp_path / "brief.toml").write_text(BRIEF + space)
    notes = run(tmp_path, "tune brief.toml --trials 2", status=2)[1]
    assert cause in notes and "brief.toml:11" in notes
    assert not (tmp_path / "runs").exists()


def test_the_sampler_learns_to_avoid_what_diverges(tmp_path):
    (tmp_path / "s.toml").write_text(BRIEF + "algo.learning_rate = [1e-3, 1e-2, 1e30]")
    run(tmp_path, "tune s.toml --trials 30 --jobs 1 --out study")
    failed = [state == "FAIL" for state in states(tmp_path / "study")]
    # Proposals at random would fail 7 times in the last 20.
    assert any(failed[:10]) and sum(failed[10:]) <= 3


def test_a_flag_is_not_searched_and_fresh_seeds_are_reported_apart(tmp_path):
    space = "algo.gamma = [0.9, 0.99]\nalgo.n_epochs = [1, 2]"
    (tmp_path / "s.toml").write_text(BRIEF + space)
    run(tmp_path, "tune s.toml --trials 1 --set algo.gamma=0.5 --out study")
    runs = tmp_path.glob("study/trial-0/seed-*")
    assert [rollick.load(own).config["algo"]["gamma"] for own in runs] == [0.5] * 3

    run(tmp_path, "report study --out arms.csv")
    assert sorted(pandas.read_csv(tmp_path / "arms.csv")["runs"]) == [1, 2]
