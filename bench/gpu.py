#!/usr/bin/env python3
"""Times the Nature CNN's PPO update on a GPU, against eager PyTorch and two of our own cores.

It needs only PyTorch and a `rollick` binary that has the `gpu` feature.
"""

from __future__ import annotations

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from statistics import median

import torch
from torch import nn

ROLLOUT, COPIES, ACTIONS = 4_096, 64, 3

Timer = Callable[[int], float]
"""The seconds that some epochs over one rollout take, with any fixed cost."""


def rollick_seconds(command: str, flag: str, batch: int, epochs: int) -> float:
    settings = [
        f"env={{id='CatchPixels-v0', n_envs={COPIES}, frame_stack=4}}",
        "network={encoder='nature_cnn', hidden=[], critic='shared'}",
        f"algo={{n_steps={ROLLOUT // COPIES}, batch_size={batch}, n_epochs={epochs}}}",
    ]
    with tempfile.TemporaryDirectory() as out:
        flags = [flag, f"--steps={ROLLOUT}", f"--out={out}", *(f"--set={s}" for s in settings)]
        start = time.perf_counter()
        done = subprocess.run([command, "train", *flags], capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr.strip())
        return time.perf_counter() - start


def pytorch_timer(device: str, batch: int) -> Timer:
    """The rollout waits on the device as bytes, and no statistic is read back."""
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    layers = [nn.Conv2d(4, 32, 8, 4), nn.Conv2d(32, 64, 4, 2), nn.Conv2d(64, 64, 3, 1)]
    network = nn.Sequential(
        *(part for layer in layers for part in (layer, nn.ReLU())),
        nn.Flatten(),
        nn.Linear(7 * 7 * 64, 512),
        nn.ReLU(),
        nn.Linear(512, ACTIONS + 1),
    ).to(device)
    adam = torch.optim.Adam(network.parameters(), 3e-4, eps=1e-5)

    frames = torch.randint(256, (ROLLOUT, 4, 84, 84), dtype=torch.uint8, device=device)
    actions = torch.randint(ACTIONS, (ROLLOUT, 1), device=device)
    advantages, returns = torch.randn(2, ROLLOUT, device=device)

    def step(rows: torch.Tensor) -> None:
        outputs = network(frames[rows] / 255)
        ratio = ACTIONS * outputs[:, 1:].log_softmax(1).gather(1, actions[rows])[:, 0].exp()
        advantage = advantages[rows]
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        gain = torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage)
        loss = 0.5 * (outputs[:, 0] - returns[rows]).square().mean() - gain.mean()
        adam.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        adam.step()

    def seconds(epochs: int) -> float:
        start = time.perf_counter()
        for _ in range(epochs):
            for rows in torch.randperm(ROLLOUT, device=device).split(batch):
                step(rows)
        network[0].bias.cpu()  # Waits for the device.
        return time.perf_counter() - start

    return seconds


def epochs_lasting(timer: Timer, seconds: float) -> int:
    timer(1)  # Compiles and tunes.
    fixed, epochs = timer(1), 1
    while timer(1 + epochs) - fixed < seconds:
        epochs *= 3
    return epochs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rollick", default="target/release/rollick", help="the command to time")
    parser.add_argument("--device", default="gpu", help="Rollick's name for the card")
    parser.add_argument("--torch-device", default="cuda", help="PyTorch's name for the same")
    parser.add_argument("--batch", type=int, nargs="+", default=[256, 4_096])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3.0)
    args = parser.parse_args()

    print("| Batch | Rollick, ms a step | PyTorch | Two cores | Times PyTorch | Times two cores |")
    print("|--:|--:|--:|--:|--:|--:|")
    for batch in args.batch:
        timers = [
            partial(rollick_seconds, args.rollick, f"--device={args.device}", batch),
            pytorch_timer(args.torch_device, batch),
            partial(rollick_seconds, args.rollick, "--threads=2", batch),
        ]
        sized = [(timer, epochs_lasting(timer, args.seconds)) for timer in timers]
        # A difference leaves out start-up, compiling and the rollout.
        rounds = [
            [(timer(1 + epochs) - timer(1)) / epochs * batch / ROLLOUT for timer, epochs in sized]
            for _ in range(args.rounds)
        ]
        ours, theirs, cores = (1e3 * median(times) for times in zip(*rounds, strict=True))
        cells = [ours, theirs, cores, theirs / ours, cores / ours]
        print(f"| {batch:,} | {' | '.join(f'{cell:,.2f}' for cell in cells)} |", flush=True)


if __name__ == "__main__":
    main()
