"""`rollick report` and the statistics, against SciPy."""

import html.parser
import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas
import pytest
from scipy import stats

import rollick
from commands import as_json, run

SCORE = "rollout/ep_rew_mean"
RANDOM = np.random.default_rng(0)
SCORES = {0.9: RANDOM.normal(5, 2, 21).round(), 0.99: RANDOM.exponential(4, 14).round()}


def write_run(folder, scores, settings="", seed=0, env="CartPole-v1"):
    folder.mkdir(parents=True)
    (folder / "config.toml").write_text(f"steps = 300\nseed = {seed}\nenv.id = '{env}'\n{settings}")
    rows = [{"step": 100 * (row + 1), SCORE: own, "other": -own} for row, own in enumerate(scores)]
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def summary(folder, arguments="."):
    run(folder, f"report {arguments} --out summary.csv")
    return pandas.read_csv(folder / "summary.csv", index_col="arm")


def scipys(statistic, scores):
    interval = stats.bootstrap([scores], statistic, method="percentile", n_resamples=50_000, rng=1)
    return statistic(scores, axis=0), *interval.confidence_interval


def iqm(scores, axis):
    return stats.trim_mean(scores, 0.25, axis)


@pytest.mark.parametrize("count", [2, 3, 7, 8, 40])
@pytest.mark.parametrize("name", ["iqm", "mean", "median"])
def test_estimates_agree_with_scipy(name, count):
    scores = np.random.default_rng(count).exponential(size=count)
    value, *interval = scipys({"iqm": iqm, "mean": np.mean, "median": np.median}[name], scores)

    ours = rollick.estimate(scores, name)
    assert ours.value == pytest.approx(value, rel=1e-12)
    assert ours[1:] == pytest.approx(interval, abs=0.05 * np.ptp(interval))


def test_scores_that_allow_no_estimate_are_refused():
    assert np.isnan(rollick.estimate([3])[1:]).all()
    for scores in [], [1, np.nan]:
        with pytest.raises(rollick.ConfigError, match="finite numbers"):
            rollick.estimate(scores)


def test_a_reports_figures_agree_with_scipy(tmp_path):
    for gamma, scores in SCORES.items():
        for seed, score in enumerate(scores):
            settings = f"algo.gamma = {gamma}\nthreads = {seed + 1}"
            write_run(tmp_path / f"{gamma}/{seed}", [0, 50, score], settings, seed)

    table = summary(tmp_path, ". 0.9")
    assert list(table.index) == ["algo.gamma=0.9", "algo.gamma=0.99"]
    for (_, row), scores in zip(table.iterrows(), SCORES.values(), strict=True):
        value, *interval = scipys(iqm, scores)
        expected = [len(scores), value, scores.mean(), np.median(scores)]
        assert list(row[["runs", "iqm", "mean", "median"]]) == pytest.approx(expected)
        assert [row.iqm_low, row.iqm_high] == pytest.approx(interval, abs=0.05 * np.ptp(interval))

    chance = stats.mannwhitneyu(*SCORES.values()).statistic / (21 * 14)
    assert [table.beats_2.iloc[0], table.beats_1.iloc[1]] == pytest.approx([chance, 1 - chance])
    assert list(summary(tmp_path, ". --metric OTHER").iqm) == pytest.approx(list(-table.iqm[::-1]))


def test_arms_are_named_by_what_tells_them_apart_within_an_environment(tmp_path):
    arms = {
        "ppo": "algo = { name = 'ppo', n_epochs = 4 }",
        "ppo, bonus.rnd": "algo = { name = 'ppo', n_epochs = 4 }\nbonus.rnd = { a = 1, b = 2 }",
        "dqn": "algo = { name = 'dqn', tau = 1, buffer_size = 9 }",
    }
    for index, settings in enumerate(arms.values()):
        write_run(tmp_path / str(index), [-index], settings)
    write_run(tmp_path / "elsewhere", [9], "algo.name = 'sac'", env="Pendulum-v1")

    table = summary(tmp_path)
    assert list(table.index) == [*arms, "sac"]
    assert list(table["rank"]) == [1, 2, 3, 1]


def test_names_stay_text(tmp_path):
    names = ["<b>x&", "=1+1", '"],<svg onload=a()>']
    for index, name in enumerate(names):
        write_run(tmp_path / name, [1, 2, index], f"env.kwargs.k = '{name}'", env="</h2><script>")
        with (tmp_path / name / "metrics.jsonl").open("a") as log:
            log.write(json.dumps({"step": 400, "<i>\x00": 1}) + "\n")

    class Page(html.parser.HTMLParser):
        tags, text = set(), ""

        def handle_starttag(self, tag, attributes):
            self.tags |= {tag, *(name for name, _ in attributes)}

        def handle_data(self, data):
            self.text += data

    run(tmp_path, "report . --out page.html --out curves.svg")
    page = Page()
    page.feed((tmp_path / "page.html").read_text())
    assert all(name in page.text for name in names)
    assert not page.tags & {"script", "i", "onload", "src"}

    drawn = "".join(ElementTree.parse(tmp_path / "curves.svg").getroot().itertext())
    assert all(name in drawn for name in names)
    assert list(summary(tmp_path, "=1+1 <b>x&").folders) == ["'=1+1", "<b>x&"]


def test_a_run_is_shown_as_far_as_it_goes(tmp_path):
    for seed, scores in enumerate([[1, 2, 3], [1, 5], []]):
        write_run(tmp_path / str(seed), scores, seed=seed)
    with (tmp_path / "1/metrics.jsonl").open("a") as log:
        log.write(f'{{"step": 300, "{SCORE}": 99, "oth')

    row = summary(tmp_path).iloc[0]
    assert (row.runs, row.unfinished, row["mean"]) == (3, 2, 4)
    assert "no score" in run(tmp_path, "report . --out page.html")[1]
    assert "200 so far" in (tmp_path / "page.html").read_text()
    run(tmp_path, "report 2 --out page.html --out curves.svg")


def test_json_holds_the_summary_and_each_runs_score(tmp_path):
    for gamma, scores in {0.9: [1, 2, 6], 0.99: [5, 7, 9]}.items():
        for seed, score in enumerate(scores):
            write_run(tmp_path / f"{gamma}/{seed}", [0, 0, score], f"algo.gamma = {gamma}", seed)

    report = as_json(tmp_path, "report .")
    [environment] = report["environments"]
    best, other = environment["arms"]
    assert (report["metric"], environment["env"]) == (SCORE, "CartPole-v1")
    assert (best["arm"], best["iqm"], best["interval"]) == ("algo.gamma=0.99", 7, [5, 9])
    assert (other["mean"], other["median"], other["beats"]) == (3, 2, [pytest.approx(1 / 9), None])
    assert [own["score"] for own in other["runs"]] == [1, 2, 6]


def test_a_metric_that_never_changes_gets_a_row_and_no_chart(tmp_path):
    write_run(tmp_path / "run", [])
    rows = [{"step": step, SCORE: 1, "rising": step, "level": 0.25} for step in (100, 200)]
    (tmp_path / "run/metrics.jsonl").write_text("\n".join(map(json.dumps, rows)) + "\n")
    run(tmp_path, "report run --out page.html")

    page = (tmp_path / "page.html").read_text()
    assert re.findall("<figcaption>(.*?)<", page) == [SCORE, "rising"]
    assert "<td>level</td><td>0.2500</td>" in page


def test_a_run_without_a_return_does_not_make_the_loss_the_score(tmp_path):
    for seed, row in enumerate([{SCORE: 7, "train/loss": 1}, {"train/loss": 2}]):
        write_run(tmp_path / str(seed), [], seed=seed)
        (tmp_path / f"{seed}/metrics.jsonl").write_text(json.dumps({"step": 100} | row) + "\n")
    assert summary(tmp_path).iloc[0]["mean"] == 7


def test_a_log_reads_the_same_however_it_was_saved(tmp_path):
    text = '\ufeff{"step": 1e2, "a": 1, "b": null}\r\n\r\n{"b": 2, "step": 200, "c": "text"}'
    (tmp_path / "metrics.jsonl").write_bytes(text.encode())
    expected = pandas.DataFrame({"step": [100, 200], "a": [1, np.nan], "b": [np.nan, 2]})
    pandas.testing.assert_frame_equal(pandas.DataFrame(rollick.read_metrics(tmp_path)), expected)


def test_bad_input_names_its_cause(tmp_path):
    write_run(tmp_path / "run", [1, 2])
    (tmp_path / "empty").mkdir()
    causes = {
        "empty": "holds no run",
        "missing": "missing",
        "run --out page.pdf": ".html, .csv or .svg",
        "run --metric reward": f"there are: {SCORE}, other",
    }
    for arguments, cause in causes.items():
        assert cause in run(tmp_path, f"report {arguments}", status=2)[1]

    for line in ["[1]", '{"step": 5}', '{"a": 1}', "{"]:
        (tmp_path / "run/metrics.jsonl").write_text(f'{{"step": 5}}\n{line}\n{{"step": 9}}\n')
        assert "metrics.jsonl:2" in run(tmp_path, "report run", status=2)[1]


def test_an_agents_metrics_are_those_of_its_folder(tmp_path):
    settings = {"n_steps": 64, "log": {"every_steps": 128}, "eval": {"every_steps": 320}}
    agent = rollick.PPO("CartPole-v1", out=tmp_path, **settings).learn(640)
    ours, stored = map(pandas.DataFrame, [agent.metrics(), rollick.read_metrics(tmp_path)])

    assert list(ours.step) == [128, 256, 320, 384, 512, 640]
    assert ours["eval/mean_reward"].count() == 2
    timeless = [key for key in stored if not key.startswith("time/")]
    pandas.testing.assert_frame_equal(ours[timeless], stored[timeless])


def test_runs_that_differ_under_a_key_with_a_dot_are_two_arms(tmp_path):
    for width in (8, 16):
        encoders = f"network.encoders.'arm.joints' = [{{ linear = {width} }}]"
        write_run(tmp_path / str(width), [width], encoders)
    assert list(summary(tmp_path)["iqm"]) == [16, 8]


def test_runs_are_pooled_only_if_their_schedule_functions_are_alike(tmp_path):
    for seed, rate in enumerate([1e-3, 1e-3, 1e-2]):
        schedule = {"learning_rate": lambda left, rate=rate: rate * left}
        rollick.A2C("CartPole-v1", seed=seed, out=tmp_path / str(seed), **schedule).learn(200)
    assert sorted(summary(tmp_path)["runs"]) == [1, 2]


def test_the_lowest_loss_ranks_first(tmp_path):
    for loss in (1, 2):
        write_run(tmp_path / str(loss), [], f"algo.n_epochs = {loss}")
        (tmp_path / f"{loss}/metrics.jsonl").write_text(f'{{"step": 300, "train/loss": {loss}}}\n')
    table = summary(tmp_path, ". --metric train/loss")
    assert list(table["iqm"]) == [1, 2] and table["beats_2"].iloc[0] == 1
