"""Batches of Python environments."""

from commands import assert_same_run, run

CRASHING = """
import os
import gymnasium

def make(crashes=False):
    print("a line of the environment's own", end="")
    env = gymnasium.make("CartPole-v1").unwrapped
    if crashes:
        env.step = lambda action: os._exit(7)
    return env

gymnasium.register("Crashing-v0", make)
"""


def test_a_crash_ends_only_its_own_run(tmp_path):
    (tmp_path / "own.py").write_text(CRASHING)
    train = "train --env own:Crashing-v0 --steps 256 --set algo.n_steps=128"
    notes = run(tmp_path, f"{train} --grid env.kwargs.crashes=true,false --out grid", status=1)[1]
    assert "exit status: 7" in notes and "crashes=true/seed-0 failed" in notes

    run(tmp_path, f"{train} --set env.kwargs.crashes=false --out alone")
    assert_same_run(tmp_path / "grid/env.kwargs.crashes=false/seed-0", tmp_path / "alone")
