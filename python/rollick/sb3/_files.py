"""From the names in Stable-Baselines3 scripts to Rollick's files."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO, TypeAlias

File: TypeAlias = str | PathLike[str] | BinaryIO

MODEL = (".zip", ".safetensors")
"""The endings of a model's file. Scripts and tools look for the first."""
REPLAY = (".replay.safetensors", ".pkl")


@contextmanager
def writing(target: File, endings: tuple[str, str] = MODEL) -> Iterator[Path]:
    """The file to write. Stable-Baselines3's own is passed over, and so kept."""
    if isinstance(target, str | PathLike):
        yield _ours(Path(target), endings)
        return
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "model")
        target.write(Path(folder, "model").read_bytes())


@contextmanager
def reading(source: File, endings: tuple[str, str] = MODEL) -> Iterator[Path]:
    """The file to read. Ours comes before Stable-Baselines3's, beside which it was written."""
    if isinstance(source, str | PathLike):
        path, ours = Path(source), _ours(Path(source), endings)
        yield next(filter(Path.is_file, [ours, path, *_names(path, endings)]), ours)
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with Path(folder, "model").open("wb") as file:
            source.seek(0)
            shutil.copyfileobj(source, file)
        yield Path(folder, "model")


def is_zip(file: Path) -> bool:
    """`zipfile.is_zipfile` would find the archive that an Atari checkpoint holds."""
    return _start(file).startswith((b"PK\3\4", b"PK\5\6"))


def is_pickle(file: Path) -> bool:
    """A checkpoint starts with a length, which may look the same, and then has a brace."""
    return (start := _start(file)).startswith(b"\x80") and not start.endswith(b"\0\0\0{")


def _ours(path: Path, endings: tuple[str, str]) -> Path:
    """As there, a name means the same file with or without its ending: the one that exists."""
    names = [file for file in _names(path, endings) if not (is_zip(file) or is_pickle(file))]
    return next(filter(Path.is_file, names), (names or [path])[0])


def _names(path: Path, endings: tuple[str, str]) -> list[Path]:
    """Another dot, as in `lr0.001`, is part of the name."""
    if path.suffix == ".safetensors":
        return [path]
    stem = path.with_suffix("") if path.suffix in endings else path
    names = [Path(f"{stem}{ending}") for ending in endings]
    return sorted(names, key=lambda name: name != path)


def _start(file: Path) -> bytes:
    if not file.is_file():
        return b""
    with file.open("rb") as stream:
        return stream.read(9)
