"""Each bonus's scores against NumPy, from the weights and the transitions in checkpoints."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from safetensors.numpy import load_file

import rollick

COPIES, STEPS, LIMIT = 3, 20, 10
"""A rollout is two whole episodes of each copy."""


def arrays(agent, path):
    agent.save(path)
    return {name: array.astype(float) for name, array in load_file(path).items()}


class TrainedBonus:
    """A bonus as some updates left it, and the rollout that it scored next."""

    def __init__(self, name, keys, path):
        table = {"every_steps": 1, "warm_up": 0, "learning_rate": 0.01} | keys
        agent = rollick.PPO(
            "Pendulum-v1",
            n_envs=COPIES,
            n_steps=STEPS,
            max_episode_steps=LIMIT,
            bonus={name: table},
        )
        own = arrays(agent.learn(4 * COPIES * STEPS), path)
        self.weights = {key.removeprefix(f"bonus.{name}."): value for key, value in own.items()}

        rows = []
        agent.learn(1, rows.append)
        self.mean_score = rows[0][f"bonus/{name}/score"]
        self.now, self.action, self.next = self._latest(arrays(agent, path))

    def _latest(self, saved):
        """The history is a ring, in which the fifth rollout follows on from the fourth."""
        prefix = "learner.bonuses.history."
        actions = saved[prefix + "actions"]
        rows = np.arange(4 * COPIES * STEPS, 5 * COPIES * STEPS) % len(actions)
        now, after = (
            next(v for k, v in saved.items() if k.startswith(prefix + side)).reshape(-1, 3)[rows]
            for side in ("before", "after")
        )
        mean, deviation = (
            next(v for k, v in self.weights.items() if k.startswith("obs") and k.endswith(part))
            for part in ("mean", "deviation")
        )
        now, after = (np.clip((x - mean) / deviation, -5, 5) for x in (now, after))
        return now, actions[rows, None] / 2, after

    def network(self, name, *parts):
        """Dense layers with a ReLU between each two."""
        names = [k for k in self.weights if k.startswith(name + ".") and k.endswith(".weight")]
        x = np.concatenate(parts, axis=-1)
        for index, key in enumerate(sorted(names)):
            x = (np.maximum(x, 0) if index else x) @ self.weights[key].T
            x = x + self.weights[key.replace(".weight", ".bias")]
        return x

    def episodes(self):
        """Each episode's observations, from its first to its last."""
        now, after = (x.reshape(-1, LIMIT, COPIES, 3) for x in (self.now, self.next))
        return np.concatenate([now[:, :1], after], 1).swapaxes(1, 2).reshape(-1, LIMIT + 1, 3)


def softplus(x):
    return np.logaddexp(0, x)


def icm(bonus):
    now, after = (bonus.network("encoder", x) for x in (bonus.now, bonus.next))
    return 0.01 * 0.5 * ((bonus.network("forward", now, bonus.action) - after) ** 2).sum(1)


def rnd(bonus):
    return (bonus.network("predictor", bonus.next) - bonus.network("target", bonus.next)) ** 2


def noveld(bonus):
    """No observation of a pendulum repeats, so every visit is a first one."""
    now, after = (
        np.linalg.norm(bonus.network("predictor", x) - bonus.network("target", x), axis=1)
        for x in (bonus.now, bonus.next)
    )
    assert (after < 0.9 * now).any()
    return np.maximum(after - 0.9 * now, 0)


def episodic(bonus):
    scores = []
    for codes in bonus.network("encoder", bonus.episodes()):
        memory = [codes[0]]
        for code in codes[1:-1]:
            logits = 3 - ((np.array(memory) - code) ** 2).mean(1)
            similarity = np.percentile(1 / (1 + np.exp(-logits)), 90)
            scores.append(0.5 - similarity)
            memory += [code] * int(similarity < 0.9)
        scores.append(0)
    return scores


def dropped(bonus, observations):
    stays = bonus.weights["drop"] - 0.5 < 0
    return bonus.network("encoder", observations) * stays * len(stays) / stays.sum()


def dissimilarity(bonus, a, b):
    return sum(softplus(-bonus.network("discriminator", *pair)) for pair in ((a, b), (b, a)))


def drop_bottleneck(bonus, comparisons=LIMIT, nearest=False):
    def score(code, memory):
        count = min(comparisons, len(memory))
        ends = np.arange(1, count + 1) * len(memory) // count - 1
        each = [dissimilarity(bonus, code, old) for old in memory[ends]]
        return np.min(each - dissimilarity(bonus, code, code)) if nearest else np.mean(each)

    return [
        score(code, codes[:age]) if age else 0
        for codes in dropped(bonus, bonus.episodes()[:, 1:])
        for age, code in enumerate(codes)
    ]


def predictions(bonus, age):
    heads = np.array([bonus.network(f"{age}.{i}", bonus.now, bonus.action) for i in (0, 1)])
    return bonus.now + heads[..., :3], softplus(heads[..., 3:]) + 0.05


def ensemble(bonus):
    def log_densities(age):
        mean, deviation = predictions(bonus, age)
        squares = ((bonus.next - mean) / deviation) ** 2
        return -0.5 * (squares + np.log(2 * np.pi * deviation**2)).sum(2)

    mixture = np.log(bonus.weights["new.shares"] @ np.exp(log_densities("new")))
    return (mixture - log_densities("old")).min(0)


def disagreement(bonus):
    return predictions(bonus, "new")[0].var(0)


@pytest.mark.parametrize(
    ("name", "keys", "scores"),
    [
        ("noveld", {"alpha": 0.9}, noveld),
        ("icm", {}, icm),
        ("rnd", {"noisy": True}, rnd),
        ("episodic", {"reach": 1, "gap_factor": 3, "threshold": 0.9}, episodic),
        ("drop_bottleneck", {"comparisons": LIMIT}, drop_bottleneck),
        ("drop_bottleneck", {"comparisons": 4}, lambda bonus: drop_bottleneck(bonus, 4)),
        ("drop_bottleneck", {"nearest": True}, lambda bonus: drop_bottleneck(bonus, 8, True)),
        ("ensemble", {"form": "min"}, ensemble),
        ("ensemble", {"form": "disagreement"}, disagreement),
    ],
)
def test_a_bonus_scores_as_its_equations_say(name, keys, scores, tmp_path):
    bonus = TrainedBonus(name, keys, tmp_path / "agent")
    assert bonus.mean_score == pytest.approx(np.mean(scores(bonus)), rel=1e-5, abs=1e-6)
    assert abs(bonus.mean_score) > 1e-4


class Ring(gymnasium.Env):
    """Goes round four cells whatever is done, so an episode is at 0 1 2 3 0 1 2 3 0 1 2."""

    observation_space, action_space = Box(0, 3, (1,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.cell = 0
        return np.float32([0]), {}

    def step(self, action):
        self.cell = (self.cell + 1) % 4
        return np.float32([self.cell]), 0.0, False, False, {}


def test_noveld_pays_only_for_an_episodes_first_visits(tmp_path):
    def second_rollout(**table):
        bonus, rows = {"noveld": {"every_steps": 1} | table}, []
        agent = rollick.PPO(Ring, n_envs=2, n_steps=STEPS, max_episode_steps=LIMIT, bonus=bonus)
        weights = arrays(agent.learn(1), tmp_path / "agent")
        agent.learn(1, rows.append)
        return rows[0]["bonus/noveld/score"], weights

    visits = np.array([1, 1, 1, 2, 2, 2, 2, 3, 3, 3])
    assert second_rollout(lifelong=False)[0] == pytest.approx(np.mean(visits**-0.5))

    score, weights = second_rollout()
    bonus = TrainedBonus.__new__(TrainedBonus)
    bonus.weights = {key.removeprefix("bonus.noveld."): value for key, value in weights.items()}
    arrivals = np.arange(1, LIMIT + 1) % 4
    cells = (np.arange(4)[:, None] - arrivals.mean()) / arrivals.std()
    errors = bonus.network("predictor", cells) - bonus.network("target", cells)
    novelty = np.linalg.norm(errors, axis=1)
    firsts = np.maximum(novelty[1:] - 0.5 * novelty[:-1], 0)
    assert score == pytest.approx(firsts.sum() / LIMIT, rel=1e-5)


def test_standard_normalisation_centres_by_statistics_that_forget():
    """Episodes span 13 rollouts, so the scores fall from each to the next."""
    table, rows = {"lifelong": False, "weight": 2, "every_steps": 16}, []
    rollick.PPO(Ring, n_envs=2, n_steps=16, max_episode_steps=208, bonus={"noveld": table}).learn(
        13 * 32, rows.append
    )

    scores = (np.arange(1, 209) // 4 + 1.0) ** -0.5
    weights = np.zeros(208)
    for rollout, row in enumerate(rows):
        fresh = slice(16 * rollout, 16 * rollout + 16)
        weights[fresh] = 2
        mean = np.average(scores, weights=weights)
        deviation = np.sqrt(np.average((scores - mean) ** 2, weights=weights))
        expected = 2 * (scores[fresh].mean() - mean) / deviation if weights.sum() >= 128 else 0
        assert row["bonus/noveld/reward"] == pytest.approx(expected, rel=1e-4)
        weights *= min(1, 160 / weights.sum())
