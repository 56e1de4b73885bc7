"""Any combination is refused by name at set-up, or keeps every promise.

`pytest python/tests/test_combinations.py --draws 0..2000` tries more than the usual sample.
"""

import re
from contextlib import suppress

import numpy as np
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array
from safetensors.numpy import load_file

import rollick
from draws import ALGORITHMS, Draw
from exported import assert_same_actions, carried, model_in, run, session, zero_state
from noise import choices, parts, random_mask
from probes import bits, leaves


def demonstrations(draw, rows):
    """Random observations and actions, in episodes of seven steps."""
    arrays = {"episode_starts": np.arange(rows) % 7 == 0}
    for name, space in ("observations", draw.observations), ("actions", draw.actions):
        space.seed(0)
        samples = [space.sample() for _ in range(rows)]
        arrays[name] = concatenate(space, samples, create_empty_array(space, rows))
    return arrays


def python_objects(draw):
    """What no file stores, as keywords."""
    objects = draw.environments()
    if draw.algorithm == "bc":
        objects["dataset"] = demonstrations(draw, 400 if draw.is_large else 50)
    if teacher := draw.settings.get("advice.teacher"):
        objects["advice"] = {"teacher": teacher}
    return objects


def names_its_conflict(message, draw):
    """Whether the message has a drawn setting or add-on, or else the algorithm and the actions."""
    drawn = draw.settings.keys() - {"seed", "steps", "env", "algo", "network"}
    drawn |= {"bonus" for key in drawn if key.startswith("bonus.")}
    words = re.findall(r"\w+(?:\.\w+)*", message)
    return any(word in drawn or word.rpartition(".")[0] in drawn for word in words) or (
        draw.algorithm in words and "action" in message
    )


def arrays(agent, path):
    agent.save(path)
    return {name: array.tobytes() for name, array in load_file(path).items()}


def assert_exports_follow_predict(draw, policy, folder):
    if draw.has("task_embedding", "network.heads"):
        policy = policy.for_task(0)
    # Compiling would take most of the time, so only some draws check the C file too.
    policy.export_onnx(folder / "policy.onnx")
    model = session(policy, folder) if draw.chance(0.15) else model_in(folder)
    rows, generator = 3, np.random.default_rng(0)
    ports = {port.name for port in model.get_inputs()}
    assert ("action_mask" in ports) == (draw.masked and draw.algorithm != "bc")

    batches, state, feed = batch_space(draw.observations, rows), None, zero_state(model, rows)
    batches.seed(0)
    for _ in range(5):
        observations, masks = batches.sample(), None
        if "action_mask" in ports:
            masks = np.stack([random_mask(draw.actions, generator) for _ in range(rows)])
        inputs = leaves(observations, "obs") | {"action_mask": masks}
        exported = run(model, {name: inputs[name] for name in ports & inputs.keys()} | feed)
        action, state = policy.predict(observations, state, action_masks=masks)
        assert_same_actions(exported, action)
        feed = carried(exported)


def agent_of(draw, threads=1):
    return rollick.from_config(draw.config(), threads=threads, **python_objects(draw))


def test_most_draws_are_accepted_and_every_part_is_in_some(draw_numbers):
    accepted = []
    for draw in map(Draw, draw_numbers):
        with suppress(rollick.ConfigError), agent_of(draw):
            accepted.append(draw)

    assert len(accepted) >= 0.7 * len(draw_numbers)
    assert {draw.algorithm for draw in accepted} == set(ALGORITHMS)
    assert any(draw.compiled for draw in accepted)
    assert any(draw.settings.get("network.encoder") == "own_code:Gated" for draw in accepted)
    for key in "her", "losses", "bonus.mine":
        assert any(draw.has(key) for draw in accepted), key


def test_a_draw_is_refused_by_name_or_trains_resumes_and_exports(
    draw_number, tmp_path, record_property
):
    draw = Draw(draw_number)
    print(draw)
    try:
        straight = agent_of(draw)
    except rollick.ConfigError as refusal:
        record_property("refusal", str(refusal))
        assert names_its_conflict(str(refusal), draw), refusal
        return

    untrained = bits(straight)
    straight.learn()
    has_nothing_to_learn = draw.algorithm == "bc" and all(
        choices(leaf) == [(1, 0)] for leaf in parts(draw.actions)
    )
    assert bits(straight) != untrained or has_nothing_to_learn
    assert all(np.isfinite(values).all() for values in straight.parameters().values())

    stopped = agent_of(draw, threads=3)
    pause = draw.pick([0.1, 0.35]) * straight.steps
    stopped.learn(callback=lambda metrics: metrics["step"] < pause).save(tmp_path / "stopped")
    assert stopped.steps < straight.steps
    resumed = rollick.load(tmp_path / "stopped", threads=2, **python_objects(draw)).learn()
    expected, found = arrays(straight, tmp_path / "straight"), arrays(resumed, tmp_path / "resumed")
    assert [name for name in expected | found if expected.get(name) != found.get(name)] == []

    resumed.save_policy(tmp_path / "policy")
    assert_exports_follow_predict(draw, rollick.load(tmp_path / "policy"), tmp_path)
