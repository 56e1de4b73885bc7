"""Running the package's command as a user does."""

import json
import subprocess
import sys
import time

ROLLICK = [sys.executable, "-m", "rollick"]


def start(folder, arguments):
    pipe = subprocess.PIPE
    words = [*ROLLICK, *arguments.split()]
    return subprocess.Popen(words, cwd=folder, stdout=pipe, stderr=pipe, text=True)


def finish(process, status=0):
    """What it printed on standard output, and on standard error."""
    printed = process.communicate(timeout=300)
    assert process.returncode == status, printed[1]
    return printed


def run(folder, arguments, status=0):
    return finish(start(folder, arguments), status)


def as_json(folder, arguments):
    return json.loads(run(folder, f"{arguments} --json")[0])


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def assert_same_run(ours, theirs):
    for name in ("policy.safetensors", "checkpoint.safetensors", "config.toml"):
        assert (ours / name).read_bytes() == (theirs / name).read_bytes(), name
    logs = [(run / "metrics.jsonl").read_text().splitlines() for run in (ours, theirs)]
    timeless = [[row.partition('"time/')[0] for row in log] for log in logs]
    assert timeless[0] == timeless[1]
