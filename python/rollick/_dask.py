"""Reaches a Dask scheduler."""

from __future__ import annotations

import distributed

from rollick._core import VERSION
from rollick.errors import ConfigError

CONNECT_SECONDS = 10
POLL_SECONDS = 0.25
"""Between checks that a job is still wanted, or that a silent worker is still there."""


def connect(address: str) -> distributed.Client:
    # Given no address, Dask would start a cluster of its own.
    if ":" not in address:
        raise ConfigError(f"--cluster takes an address such as tcp://host:8786, not {address!r}")
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ConfigError(f"cannot reach a Dask scheduler at {address}: {error}") from error


def ensure_version(version: str) -> None:
    """On a worker: refuses a client that has another Rollick."""
    if version != VERSION:
        raise ConfigError(f"a worker has Rollick {VERSION}; install {version} on all of them")
