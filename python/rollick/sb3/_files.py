"""From the names in Stable-Baselines3 scripts to Rollick's files."""

from __future__ import annotations

from os import PathLike
from pathlib import Path

from rollick.errors import ConfigError

SUFFIX = ".safetensors"
REPLAY_SUFFIX = f".replay{SUFFIX}"


def to_write(path: str | PathLike[str], suffix: str = SUFFIX) -> Path:
    """Another dot, as in `lr0.001`, is part of the name."""
    return Path(path) if Path(path).suffix in (SUFFIX, ".zip", ".pkl") else Path(f"{path}{suffix}")


def to_read(path: str | PathLike[str], suffix: str = SUFFIX) -> Path:
    file = Path(path) if Path(path).is_file() else to_write(path, suffix)
    if _is_zip(file if file.exists() else Path(f"{path}.zip")):
        raise ConfigError(
            f"{path} is Stable-Baselines3's own format, which holds pickled code; train again "
            "with Rollick"
        )
    return file


def _is_zip(file: Path) -> bool:
    """`zipfile.is_zipfile` would find the archive that an Atari checkpoint holds."""
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return stream.read(4) in (b"PK\3\4", b"PK\5\6")
