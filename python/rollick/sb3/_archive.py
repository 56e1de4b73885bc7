"""Stable-Baselines3's own files: a model's ZIP archive, and the pickle of a `VecNormalize`."""

from __future__ import annotations

import base64
import io
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from zipfile import BadZipFile, ZipFile

from rollick import _spaces
from rollick._request import SCHEDULES
from rollick.errors import ConfigError
from rollick.sb3 import _noise, _pickles
from rollick.sb3._library import Named
from rollick.sb3._pickles import Reader, Record, ensure, name_of

MAX_BYTES = 1 << 31
"""Of a file, and of all that an archive unpacks to."""
PICKLED = ":serialized:"
ALGORITHMS = {
    "stable_baselines3.dqn": "DQN",
    "stable_baselines3.sac": "SAC",
    "stable_baselines3.td3": "TD3",
    "sb3_contrib.common.maskable": "MaskablePPO",
}
"""By where their policies are. Those that share theirs are told apart by their settings."""


class Archive:
    """`replacements` are taken in place of the file's values, as `custom_objects` are."""

    def __init__(self, file: Path, replacements: Mapping[str, Any]) -> None:
        self.file, self._replacements = file, replacements
        with blaming(file), _opened(file) as archive:
            self._data = json.loads(archive.read("data"))
            names = [name for name in archive.namelist() if name.endswith(".pth")]
            self.tensors = {name[:-4]: _read_tensors(archive.read(name)) for name in names}
            """What `get_parameters` gave, and `pytorch_variables`, in arrays."""
            ensure(isinstance(self._data, dict), "its data is no table")
            ensure(isinstance(self.tensors.get("policy"), dict), "it has no policy.pth")

    def get(self, key: str, default: Any = None) -> Any:
        if key in self._replacements:
            return self._replacements[key]
        advice = f"; pass custom_objects={{{key!r}: ...}} to load"
        with blaming(f"{key} in {self.file}", advice):
            value = Reader().read(self._unpickled(key, default))
            ensure(
                default is None or value is None or isinstance(value, type(default)),
                "it is damaged",
            )
        return default if value is None else value

    @property
    def algorithm(self) -> str:
        """The name of the class that wrote it."""
        policy = self.policy_class
        if policy.module == "stable_baselines3.common.policies":
            signs = {"cg_max_steps": "TRPO", "n_epochs": "PPO", "n_steps": "A2C"}
            return next((name for key, name in signs.items() if key in self._data), "A2C")
        if (name := ALGORITHMS.get(policy.module.removesuffix(".policies"))) is None:
            raise ConfigError(f"cannot read {self.file}: Rollick has no {'.'.join(policy)}")
        is_ddpg = (
            name == "TD3"
            and self.get("policy_delay") == 1
            and self.get("target_noise_clip") == 0
            and self.get("policy_kwargs", {}).get("n_critics") == 1
        )
        return "DDPG" if is_ddpg else name

    @property
    def policy_class(self) -> Named:
        return Named.of(self.get("policy_class"))

    @property
    def spaces(self) -> _spaces.Description:
        return _spaces.describe_pair(self.get("observation_space"), self.get("action_space"))

    def settings(self, names: set[str]) -> dict[str, Any]:
        """Those hyperparameters. A schedule is a number, a straight line or else `"function"`."""
        settings = {}
        for key in self._data.keys() & names - self._replacements.keys():
            with blaming(f"{key} in {self.file}"):
                value = self._unpickled(key)
                if key == "train_freq" and isinstance(value, Record):
                    count, unit = value.arguments
                    value = count, unit.arguments[0]
                if (
                    f"algo.{key}" in SCHEDULES
                    and name_of(value)
                    and "numpy" not in value.named.module
                ):
                    value = _schedule(value, base64.b64decode(self._data[key][PICKLED]))
                else:
                    ensure(type(value) is not dict, "it is a table")
                settings[key] = Reader().read(value)
        return {key: value for key, value in settings.items() if value is not None}

    def text(self, key: str) -> str:
        """A value that is of no use unless it is a string."""
        return value if isinstance(value := self._data.get(key), str) else ""

    def action_noise(self) -> Any:
        if "action_noise" in self._replacements:
            return self._replacements["action_noise"]
        with blaming(f"action_noise in {self.file}"):
            if (record := self._unpickled("action_noise")) is None:
                return None
            if record.named.name == "VectorizedActionNoise":
                record = record.state["_base_noise"]
            names = (*_noise.ATTRIBUTES, "initial_noise") if record.named.is_sb3s else ()
            attributes = Reader().attributes(record, *names)
            return _noise.from_description(_noise.describe(record.named, attributes))

    def _unpickled(self, key: str, default: Any = None) -> Any:
        value = self._data.get(key, default)
        is_pickled = isinstance(value, dict) and PICKLED in value
        return _pickles.load(base64.b64decode(value[PICKLED])) if is_pickled else value


def read_vec_normalize(file: Path) -> SimpleNamespace:
    """An object with the attributes of the wrapper that `VecNormalize.save` wrote."""
    reader = Reader()

    def statistics(record: Any) -> SimpleNamespace:
        own = reader.attributes(record, "mean", "var", "count")
        return SimpleNamespace(mean=own["mean"], var=own["var"], count=float(own["count"]))

    with blaming(file):
        ensure(file.stat().st_size <= MAX_BYTES, f"it has more than {MAX_BYTES} bytes")
        record = _pickles.load(file.read_bytes())
        ensure(isinstance(record, Record) and "ret_rms" in record.state, "it is no VecNormalize")
        names = ("norm_obs", "norm_reward", "clip_obs", "clip_reward", "epsilon")
        wrapper = SimpleNamespace(
            **{name: float(reader.read(record.state[name])) for name in names}
        )
        wrapper.ret_rms = statistics(record.state["ret_rms"])
        of_obs = record.state.get("obs_rms", {})
        is_one = isinstance(of_obs, Record)
        wrapper.obs_rms = {
            key: statistics(own) for key, own in ({None: of_obs} if is_one else of_obs).items()
        }
    return wrapper


def _schedule(record: Any, pickled: bytes) -> Any:
    """Stable-Baselines3 wraps even a number in a class, or before release 2.7 in a function."""
    match name_of(record), record.state:
        case (_, "FloatSchedule"), {"value_schedule": inner}:
            return _schedule(inner, pickled)
        case (_, "ConstantSchedule"), {"val": value}:
            return value
        case ("rl_zoo3.utils", "SimpleLinearSchedule"), {"initial_value": start}:
            return {"linear": [start, 0.0]}
        case (_, "LinearSchedule"), {"start": start, "end": end, "end_fraction": 1}:
            return {"linear": [start, end]}
    floats = _pickles.floats_in(pickled) if b"constant_fn.<locals>.func" in pickled else set()
    return floats.pop() if len(floats) == 1 else "function"


def _read_tensors(data: bytes) -> Any:
    """What `torch.save` wrote, with arrays for its tensors."""
    with _opened(io.BytesIO(data)) as archive:
        [pickled] = [name for name in archive.namelist() if name.endswith("/data.pkl")]
        storage = cache(lambda key: archive.read(f"{pickled.removesuffix('.pkl')}/{key}"))
        return Reader(storage).read(_pickles.load(archive.read(pickled)))


@contextmanager
def _opened(file: Path | io.BytesIO) -> Iterator[ZipFile]:
    with ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
        ensure(size <= MAX_BYTES, f"it unpacks to more than {MAX_BYTES} bytes")
        yield archive


@contextmanager
def blaming(what: object, advice: str = "") -> Iterator[None]:
    try:
        yield
    except (
        *_pickles.DAMAGE,
        BadZipFile,
        NotImplementedError,
        OSError,
        RuntimeError,
        zlib.error,
    ) as error:
        raise ConfigError(f"cannot read {what}: {error}{advice}") from None
