"""A model's files and parameters: its own checkpoints, and Stable-Baselines3's archives."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from gymnasium.spaces import Box

import rollick
from rollick import _core
from rollick._envs import EnvFactory
from rollick._spaces import Description, build
from rollick.errors import ConfigError
from rollick.sb3 import _files, _noise, _notes, _translation
from rollick.sb3._archive import Archive, blaming
from rollick.sb3._engine import environment
from rollick.sb3._environments import VecEnvFactory
from rollick.sb3._files import File
from rollick.sb3._images import is_image, parts
from rollick.sb3._library import Named
from rollick.sb3._model import Model, ensure_one_folder, seed_global_generators
from rollick.sb3._normalization import UNNORMALIZED
from rollick.sb3._notes import Notes
from rollick.sb3._policies import policy_name
from rollick.sb3._vec_env import maker_of
from rollick.sb3._weights import Weights

Self = TypeVar("Self", bound="SavedModel")

NOT_SETTINGS = {
    *("verbose", "tensorboard_log", "stats_window_size", "policy_class", "policy_kwargs"),
    *("observation_space", "action_space", "lr_schedule", "exploration_schedule", "_last_obs"),
}
"""Arguments of `load` that are the model's, or that only stand in for a part of an archive."""


class SavedModel(Model):
    def save(self, path: File, exclude: Any = None, include: Any = None) -> None:
        """Writes a checkpoint without replay, adding `.zip` to a bare name."""
        if set(include or ()) - {"replay_buffer"}:
            raise ConfigError("a file holds no objects, so include can name only replay_buffer")
        with _files.writing(path) as file:
            self._write(file, replay=bool(include))

    @classmethod
    def load(
        cls: type[Self],
        path: File,
        env: Any = None,
        device: Any = "auto",
        custom_objects: Mapping[str, Any] | None = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        **settings: Any,
    ) -> Self:
        """Loads what `save` wrote, or what Stable-Baselines3's did. It runs no code from the file.

        To train on, pass again any schedule that is not a straight line.
        """
        if print_system_info:
            print(f"Loading with Rollick {rollick.__version__}")
        # Tools pass the same objects to every algorithm.
        others = {"clip_range", "clip_range_vf"} - cls._hyperparameters()
        given = {key: own for key, own in (custom_objects or {}).items() if key not in others}
        given |= settings
        ensure_one_folder(given.get("tensorboard_log"), given)
        seed_global_generators(given.get("seed"))
        # A stored run is on the CPU, and a policy file takes no settings.
        if (own_device := _translation.device(device)) != "cpu":
            given["device"] = own_device

        with _files.reading(path) as file:
            if _files.is_zip(file):
                model = cls._imported(Archive(file, given), env, given)
            else:
                model = cls._restored(file, env, given)
        model._seed_environment(given.get("seed"))
        return model

    def get_parameters(self) -> dict[str, dict[str, Any]]:
        """Copies of the policy's `state_dict()`, and of each optimiser's."""
        _ = self.policy
        assert self._mirror
        return self._mirror.parameters()

    def set_parameters(
        self,
        load_path_or_dict: File | Mapping[str, Any],
        exact_match: bool = True,
        device: Any = "auto",
    ) -> None:
        """Takes what `get_parameters` gave, or the parameters in a model's file."""
        trainer, given = self.agent._trainer(), load_path_or_dict
        if isinstance(given, Mapping):
            self._take_parameters(given, exact_match)
        else:
            with _files.reading(given) as file:
                if _files.is_zip(file):
                    self._take_parameters(Archive(file, {}).tensors, exact_match)
                else:
                    ours, theirs = trainer.variables(), self.load(file).agent._trainer().variables()
                    differing = [own for own in ours.keys() ^ theirs if own.startswith("policy.")]
                    if exact_match and differing:
                        raise ConfigError(f"only one of the model and {file} has {min(differing)}")
                    trainer.set_variables(
                        {name: theirs[name].ravel() for name in ours.keys() & theirs}
                    )
        self._sync(always=True)

    def _prepare_to_learn(self) -> None:
        # A run folder's checkpoints have them too.
        if self.tensorboard_log is not None or self.agent._trainer().folder:
            self._write_notes()

    def _write(self, file: Path, replay: bool) -> None:
        agent, engine = self.agent, self._engine
        if agent._started or agent._request.changed:
            engine.apply_changes()
            engine.supply_statistics()
            self._write_notes()
        agent.save(file, replay=replay)

    def _write_notes(self) -> None:
        engine, noise = self._engine, self.action_noise
        noise = getattr(noise, "base_noise", noise)
        lines = {name: _notes.line_ends(own) for name, own in engine.schedules.items()}
        notes = Notes(
            origin=engine.origin - engine.steps_in_progress,
            episodes=self._logs.episodes,
            n_updates=self._logs.n_updates,
            verbose=int(self.verbose),
            tensorboard_log=os.fspath(self.tensorboard_log or ""),
            policy=self._policy_name,
            policy_kwargs=_notes.plain(self._policy_kwargs),
            schedules={name: ends for name, ends in lines.items() if ends},
        )
        if noise is not None:
            notes.action_noise = _noise.describe(Named.of(type(noise)), vars(noise))
        engine.agent._trainer().set_notes(notes.to_bytes())

    @classmethod
    def _restored(cls: type[Self], file: Path, env: Any, given: Mapping[str, Any]) -> Self:
        saved = _core.Saved(file)
        notes = Notes.from_bytes(saved.notes, file)
        policy, stored = saved.policy(), saved.settings()
        cls._ensure_trained_with(policy.algo, file)

        spaces, count = policy.spaces, stored.get("env.n_envs") if stored else 1
        factory, settings = environment(env, cls._settings_in(given), spaces, cls._is_replayed)
        if env is not None and stored and stored.get("env.normalize_leaves"):
            settings = UNNORMALIZED | settings
        if "buffer_size" in settings:
            settings.setdefault("n_envs", count)
        agent = rollick.load(
            file, factory, **cls._translated(settings, lambda: build(spaces["action"]))
        )
        if env is None and stored and stored.get("env.source") == "given":
            agent._request.environments.training = VecEnvFactory(None, count, spaces, False)

        model = cls.__new__(cls)
        policy_kwargs = given.get("policy_kwargs", _notes.with_classes(notes.policy_kwargs))
        name = notes.policy if saved.notes else _usual_policy(spaces)
        model._set_up(agent, name, policy_kwargs or {}, given.get("stats_window_size", 100))
        model._take_notes(notes, given)
        lines = {key: own for key, own in notes.schedules.items() if key not in settings}
        model._engine.schedules |= {key: _notes.straight(*own) for key, own in lines.items()}
        if "action_noise" not in given and notes.action_noise:
            model.action_noise = _noise.from_description(notes.action_noise)
        return model

    @classmethod
    def _imported(cls: type[Self], archive: Archive, env: Any, given: Mapping[str, Any]) -> Self:
        cls._ensure_trained_with(archive.algorithm.removeprefix("Maskable"), archive.file)
        spaces, (stored, policy_kwargs) = archive.spaces, cls._arguments_in(archive)

        # Only a `VecEnv` has its images transposed.
        if isinstance(env, str) and any(
            map(is_image, parts(build(spaces["observation"])).values())
        ):
            env = maker_of(env, {})()
        settings = stored | cls._settings_in(given)
        own, settings = environment(env, settings, spaces, cls._is_replayed)
        factory = EnvFactory.of(own or VecEnvFactory(None, archive.get("n_envs", 1), spaces, False))
        if (theirs := _in_words(spaces)) != (ours := _in_words(factory.spaces)):
            raise ConfigError(f"{archive.file} is for {theirs}, but the environment has {ours}")

        model, name = cls.__new__(cls), policy_name(archive.policy_class)
        keywords = {"seed": archive.get("seed", 0)} | cls._keywords(
            name, policy_kwargs, settings, factory
        )
        agent = cls._agent_class(env if factory.is_by_id else factory, **keywords)
        model._set_up(agent, name, policy_kwargs, given.get("stats_window_size", 100))
        model._take_notes(_notes_of(archive), given)
        model.action_noise = None if "noise" in given else archive.action_noise()
        with blaming(archive.file):
            model._take_parameters(archive.tensors, exact_match=True)
        if rate := archive.get("exploration_rate"):
            model.exploration_rate = rate
        return model

    @classmethod
    def _arguments_in(cls, archive: Archive) -> tuple[dict[str, Any], dict[str, Any]]:
        """The settings and the `policy_kwargs` that made an archive's model."""
        settings = {
            key: _notes.straight(*own["linear"]) if isinstance(own, dict) else own
            for key, own in archive.settings(cls._hyperparameters()).items()
        }
        with blaming(archive.file):
            log = archive.tensors.get("pytorch_variables", {}).get("log_ent_coef")
            if log is not None:
                settings["ent_coef"] = f"auto_{math.exp(log.item())}"

        policy_kwargs = {
            key: own for key, own in archive.get("policy_kwargs", {}).items() if key != "use_sde"
        }
        is_gaussian = isinstance(archive.get("action_space"), Box) and not cls._is_replayed
        return _translation.without_ignored(settings, policy_kwargs, is_gaussian)

    @classmethod
    def _settings_in(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments of `load` that are the agent's."""
        settings = {key: own for key, own in given.items() if key not in NOT_SETTINGS}
        cls._take_noise(settings)
        return {key: own for key, own in settings.items() if (key, own is None) != ("seed", True)}

    @classmethod
    def _ensure_trained_with(cls, algorithm: str, file: Path) -> None:
        if algorithm.lower() != cls._agent_class._algo:
            raise ConfigError(
                f"{file} was trained with {algorithm.upper()}, so {cls.__name__} cannot load it; "
                "use that class"
            )

    def _take_notes(self, notes: Notes, given: Mapping[str, Any]) -> None:
        self._engine.origin = notes.origin
        self._logs.episodes, self._logs.n_updates = notes.episodes, notes.n_updates
        self.verbose = given.get("verbose", notes.verbose)
        self.action_noise = given.get("action_noise")
        # No folder is made on a file's word.
        folder = notes.tensorboard_log if os.path.isdir(notes.tensorboard_log) else None
        self.tensorboard_log = given.get("tensorboard_log", None if "out" in given else folder)

    def _take_parameters(self, given: Mapping[str, Any], exact_match: bool) -> None:
        weights = self._mirror.weights if self._mirror else Weights(self._engine.agent)
        names = given.keys() - {"pytorch_variables", "ent_coef_optimizer"}
        known = {"policy", *weights.optimizers}
        if mismatches := names ^ known if exact_match else names - known:
            raise ConfigError(
                f"the parameters of this model are {sorted(known)}, unlike "
                f"{min(mismatches)!r}; to give only some, pass exact_match=False"
            )

        weights.write(given.get("policy", {}), exact_match)
        for name in names - {"policy"}:
            order = (
                given["policy"] if exact_match and not self._mirror else self.policy.state_dict()
            )
            weights.write_optimizer(name, order, given[name])


def _notes_of(archive: Archive) -> Notes:
    return Notes(
        origin=-archive.get("num_timesteps", 0),
        episodes=archive.get("_episode_num", 0),
        n_updates=archive.get("_n_updates", 0),
        verbose=archive.get("verbose", 0),
        tensorboard_log=archive.text("tensorboard_log"),
    )


def _usual_policy(spaces: Description) -> str:
    """For a file that does not say which it was trained with."""
    leaf = spaces["observation"].get("leaf")
    return (
        "MultiInputPolicy" if not leaf else "CnnPolicy" if len(leaf["shape"]) == 3 else "MlpPolicy"
    )


def _in_words(spaces: Description) -> str:
    return (
        f"observations of {build(spaces['observation'])} and actions of {build(spaces['action'])}"
    )
