"""From the names in Stable-Baselines3 scripts to Rollick's files."""

from __future__ import annotations

from os import PathLike
from pathlib import Path

SUFFIX = ".safetensors"
REPLAY_SUFFIX = f".replay{SUFFIX}"
THEIRS = {SUFFIX: ".zip", REPLAY_SUFFIX: ".pkl"}


def to_write(path: str | PathLike[str], suffix: str = SUFFIX) -> Path:
    """As there, a name means the same file with or without `.zip`: the one that has been written.

    Stable-Baselines3's own archive is passed over, and so kept.
    """
    names = [file for file in _names(path, suffix) if not _is_zip(file)] or [Path(path)]
    return next(filter(Path.is_file, names), names[0])


def to_read(path: str | PathLike[str], suffix: str = SUFFIX) -> Path:
    ours = to_write(path, suffix)
    return next(filter(Path.is_file, [ours, Path(path), *_names(path, suffix)]), ours)


def _names(path: str | PathLike[str], suffix: str) -> list[Path]:
    """Another dot, as in `lr0.001`, is part of the name."""
    path = Path(path)
    if path.suffix == THEIRS[suffix]:
        return [path, Path(f"{path.with_suffix('')}{suffix}")]
    if path.suffix in (SUFFIX, *THEIRS.values()):
        return [path]
    return [Path(f"{path}{suffix}"), Path(f"{path}{THEIRS[suffix]}")]


def _is_zip(file: Path) -> bool:
    """`zipfile.is_zipfile` would find the archive that an Atari checkpoint holds."""
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return stream.read(4) in (b"PK\3\4", b"PK\5\6")
