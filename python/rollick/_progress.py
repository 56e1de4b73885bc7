"""A progress bar of plain text, which terminals and notebooks both redraw in place."""

from __future__ import annotations

import sys
import time
from collections.abc import Mapping

WIDTH = 24
SECONDS_BETWEEN_DRAWINGS = 0.1


class ProgressBar:
    def __init__(self, first_step: int, last_step: int) -> None:
        self._first_step, self._last_step = first_step, last_step
        self._started = time.monotonic()
        self._drawn = -SECONDS_BETWEEN_DRAWINGS
        self._line = ""

    def show(self, metrics: Mapping[str, float]) -> None:
        step, elapsed = int(metrics["step"]), max(time.monotonic() - self._started, 1e-9)
        done, left = step - self._first_step, max(self._last_step - step, 0)
        filled = WIDTH * done // max(done + left, 1)

        if "rollout/ep_rew_mean" in metrics:
            score = f"return {metrics['rollout/ep_rew_mean']:.1f}"
        elif "train/loss" in metrics:
            score = f"loss {metrics['train/loss']:.3f}"
        else:
            score = "no episode yet"
        speed = f"{done / elapsed:,.0f} steps/s, {left * elapsed / max(done, 1):.0f} s left"
        line = f"[{'#' * filled:-<{WIDTH}}] {step:,}/{self._last_step:,} steps, {score}, {speed}"
        self._line = line.ljust(len(self._line))
        if elapsed - self._drawn >= SECONDS_BETWEEN_DRAWINGS:
            self._drawn = elapsed
            print(f"\r{self._line}", end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        print(f"\r{self._line}", file=sys.stderr, flush=True)
