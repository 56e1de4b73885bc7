#!/usr/bin/env python3
"""Fuzzes a reader of configs, checkpoints or graphs with libFuzzer.

It needs Linux and a C++ compiler.
The corpus and any findings are kept under target/fuzz. Further arguments go to libFuzzer, so the
path of a finding runs that input again.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomllib
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parent.parent
HOME, LIBRARY = ROOT / "target/fuzz", ROOT / "crates/rollick"
STORED = sorted(LIBRARY.glob("tests/stored/format-1/*"))
COVERAGE = ["level=4", "inline-8bit-counters", "pc-table", "trace-compares"]
EDGES = "0 1 -1 2 3 64 65536 1e9 4294967296 9007199254740992 9223372036854775807 1e-45 3e38 1e300"
EDGES += " 0.0 1.0 inf -inf nan true false [] {} [0] [1,1] [[]] [1,'episode'] {linear=[0,1]}"


def build(target: str) -> Path:
    [host] = re.findall(r"host: (\S+)", subprocess.check_output(["rustc", "-vV"], text=True))
    flags = ["--cfg=fuzzing", "-Cpasses=sancov-module"]
    flags += [f"-Cllvm-args=-sanitizer-coverage-{option}" for option in COVERAGE]
    # Naming the target keeps the flags away from build scripts, which have no libFuzzer.
    command = ["cargo", "build", "-p", "rollick-fuzz", "--features=libfuzzer", "--examples"]
    command += [f"--target={host}", f"--target-dir={HOME}"]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"RUSTFLAGS": " ".join(flags)}, check=True)
    return HOME / host / "debug/examples" / target


def assignments(table: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from assignments(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}=" + re.sub(r'"(\w+)": ', r"\1=", json.dumps(value))


def seeds(target: str) -> Iterator[bytes]:
    if target == "graph":
        for run in ("module", "algorithm"):
            arrays = load_file(LIBRARY / f"tests/stored/format-2/{run}/checkpoint.safetensors")
            names = (name for name in arrays if re.search(r"\.(graph\d*|training)$", name))
            yield from (f"{name}\n".encode() + arrays[name].tobytes() for name in names)
        return
    if target == "checkpoint":
        yield from (
            bytes([run, part, *[3] * 13]) for run in range(len(STORED)) for part in range(3)
        )
        return
    for path in [*ROOT.glob("recipes/**/*.toml"), *(run / "config.toml" for run in STORED)]:
        yield path.read_bytes()
        yield "\n".join(["flags", *assignments(tomllib.loads(path.read_text()))]).encode()


def words(target: str) -> Iterator[str]:
    """Values at the edges, and the keys and names in the config reference."""
    page, table = (ROOT / "docs/config.md").read_text(), ""
    yield from EDGES.split()
    if target == "graph":
        source = (ROOT / "crates/graph/src/graph.rs").read_text()
        names = re.findall(r"^    ([A-Z]\w+)[,(]", source, re.MULTILINE)
        yield from (re.sub(r"\B(?=[A-Z])", "_", name).lower() for name in names)
        return
    yield from set(re.findall(r'`("\w+")`', page))
    for heading, key in re.findall(r"^## `\[([\w.]+)\]|^\| `(\w+)`", page, re.MULTILINE):
        table = f"{heading}." if heading else table
        if key and target == "config":
            yield from (f"\n{table}{key}={value}\n" for value in ("1", "0", "true", "{}", "1e9"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=["config", "checkpoint", "graph"])
    parser.add_argument("--seconds", type=int, default=600)
    args, further = parser.parse_known_args()

    fuzzer, corpus = build(args.target), HOME / f"{args.target}-corpus"
    corpus.mkdir(exist_ok=True)
    for index, seed in enumerate(seeds(args.target)):
        (corpus / f"seed-{index}").write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words(args.target))
    (HOME / "words").write_text("".join(f'"{word}"\n' for word in escaped if len(word) <= 256))

    options = [f"-max_total_time={args.seconds}", "-timeout=10", f"-dict={HOME / 'words'}"]
    options.append(f"-artifact_prefix={HOME / args.target}-")
    inputs = [] if any(Path(each).is_file() for each in further) else [corpus]
    # Each input is written and synced, which costs nothing in memory.
    environment = os.environ | {"TMPDIR": "/dev/shm"}
    done = subprocess.run([fuzzer, *options, *further, *inputs], cwd=LIBRARY, env=environment)
    raise SystemExit(done.returncode)


if __name__ == "__main__":
    main()
