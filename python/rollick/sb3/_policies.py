"""Stable-Baselines3's policy names and `policy_kwargs` as Rollick's settings."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from functools import partial, update_wrapper
from typing import Any

from gymnasium.spaces import Box, Dict, Space

from rollick._layout import Layout
from rollick._spaces import Description, build, is_continuous
from rollick.errors import ConfigError
from rollick.sb3._images import has_channels_last, is_image, parts
from rollick.sb3._library import Named, resolved
from rollick.sb3._translation import without_fixed

EXTRACTORS = {"Mlp": "FlattenExtractor", "Cnn": "NatureCNN", "MultiInput": "CombinedExtractor"}
OPTIMIZERS = {"Adam": "adam", "AdamW": "adamw", "RMSprop": "rmsprop", "RMSpropTFLike": "rmsprop_tf"}
FIXED = {"squash_output": False, "full_std": True, "use_expln": False}
FIXED_FOR_MEMORY = {"n_lstm_layers": 1, "shared_lstm": False}
FIXED_FOR_OPTIMIZERS = {"amsgrad": False, "momentum": 0, "centered": False, "maximize": False}
DECLARED_ACTIVATIONS = ("tanh", "relu", "elu")
NATURE_CONVOLUTIONS = [
    layer
    for channels, kernel, stride in ((32, 8, 4), (64, 4, 2), (64, 3, 1))
    for layer in ({"conv": {"channels": channels, "kernel": kernel, "stride": stride}}, "relu")
]
OWN_WAY = (
    "Give your layers as a features_extractor_class, or declare them, as in "
    "rollick.PPO(network={'hidden': [64, 64], 'activation': 'relu'})"
)


def policy_name(policy: Any, suffix: str = "Policy") -> str:
    """Such as `MlpPolicy`, for a name or for one of Stable-Baselines3's own classes."""
    names = [kind + suffix for kind in EXTRACTORS]
    if (named := Named.of(policy)).is_sb3s:
        return next((kind for kind in EXTRACTORS if kind in named.name), "Mlp") + suffix
    if policy not in names:
        raise ConfigError(
            f"cannot translate the policy {named.name}; use {' or '.join(names)}. {OWN_WAY}"
        )
    return str(policy)


class Policy:
    """Each step of the translation takes its own keys out of `policy_kwargs`."""

    def __init__(self, name: str, policy_kwargs: Mapping[str, Any], spaces: Description) -> None:
        self.rest, self._spaces = dict(policy_kwargs), spaces
        self._space = build(spaces["observation"])
        self._scales_images = self.rest.pop("normalize_images", True)

        kind = next(kind for kind in EXTRACTORS if name.startswith(kind))
        own = self.rest.pop("features_extractor_class", None)
        is_usual = own is None or (
            Named.of(own).is_sb3s and Named.of(own).name in EXTRACTORS.values()
        )
        self._own_extractor = None if is_usual else own
        self._extractor = EXTRACTORS[kind] if own is None else Named.of(own).name
        if isinstance(self._space, Dict) and own is None and kind != "MultiInput":
            raise ConfigError(f"{name} cannot read a Dict; use {name.replace(kind, 'MultiInput')}")

    def actor_critic(self, is_recurrent: bool) -> dict[str, Any]:
        self.rest = rest = without_fixed(self.rest, FIXED)
        is_orthogonal = rest.pop("ortho_init", True)
        table, has_weights = self._encoder(is_orthogonal)

        widths = _widths(rest.pop("net_arch", None), [] if self._is_nature else [64, 64])
        layers, critic = _layers(*widths, rest.pop("activation_fn", "tanh"))
        if rest.pop("share_features_extractor", True) and has_weights:
            critic["share_encoder"] = True
        if is_recurrent:
            self.rest = rest = without_fixed(rest, FIXED_FOR_MEMORY)
            table["memory"] = {"kind": "lstm", "size": rest.pop("lstm_hidden_size", 256)}
            critic |= {} if rest.pop("enable_critic_lstm", True) else {"memoryless": True}

        table |= layers | {"critic": critic or "copy", "orthogonal": is_orthogonal}
        if "log_std_init" in rest:
            table["log_std_init"] = rest.pop("log_std_init")
        if is_continuous(self._spaces["action"]):
            table["scale_actions"] = False
        return self._finish(table, adam_eps=1e-5)

    def q_network(self) -> dict[str, Any]:
        if (widths := self.rest.pop("net_arch", None)) is None:
            widths = [] if self._is_nature else [64, 64]
        if isinstance(widths, Mapping):
            raise ConfigError("DQN has one network, so its net_arch is a list, such as [64, 64]")

        layers, _ = _layers(widths, widths, self.rest.pop("activation_fn", "relu"))
        return self._finish(self._encoder()[0] | layers | {"orthogonal": False})

    def actor_and_critics(self, default_widths: list[int], critics: int) -> dict[str, Any]:
        (table, has_weights), rest = self._encoder(), self.rest
        if rest.pop("share_features_extractor", False) and has_weights:
            raise ConfigError(
                "cannot translate share_features_extractor=True; off-policy, the actor and each "
                "critic have an encoder of their own"
            )

        if (net_arch := rest.pop("net_arch", None)) is None:
            net_arch = [256, 256] if self._is_nature else default_widths
        if not isinstance(net_arch, Mapping):
            net_arch = {"pi": net_arch, "qf": net_arch}
        if net_arch.keys() != {"pi", "qf"}:
            raise ConfigError(f"net_arch must be a list or dict(pi=..., qf=...), not {net_arch!r}")

        layers, critic = _layers(net_arch["pi"], net_arch["qf"], rest.pop("activation_fn", "relu"))
        critics = rest.pop("n_critics", critics)
        critic |= {"one_encoder": True} if has_weights and critics != 1 else {}
        table |= layers | {"orthogonal": False} | ({"critic": critic} if critic else {})
        return self._finish(table) | {"n_critics": critics}

    @property
    def _is_nature(self) -> bool:
        return self._extractor == "NatureCNN"

    def _encoder(self, is_orthogonal: bool = False) -> tuple[dict[str, Any], bool]:
        """The keys for the feature extractor, and whether it has weights."""
        keywords = dict(self.rest.pop("features_extractor_kwargs", None) or {})
        if self._own_extractor is not None:
            from rollick.sb3._extractors import extractor

            own = resolved(self._own_extractor)
            make = partial(extractor, own, keywords, is_orthogonal, self._scales_images)
            # The extractor scales its own images, since Stable-Baselines3 tells them otherwise.
            unscaled = {"pixels": False} if self._grids() else {}
            return {"encoder": _named(make, own)} | unscaled, True

        keywords.pop("normalized_image", None)
        table: dict[str, Any] = self._image_layout()
        if self._is_nature:
            width = keywords.pop("features_dim", 512)
            table["encoder"] = "nature_cnn" if width == 512 else _nature_cnn(width)
        elif self._extractor == "CombinedExtractor" and not isinstance(self._space, Dict):
            raise ConfigError("MultiInputPolicy needs a Dict; use MlpPolicy or CnnPolicy")
        else:
            table["encoder"] = "mlp"

        if self._extractor == "CombinedExtractor":
            cnn = _nature_cnn(keywords.pop("cnn_output_dim", 256))
            keys = [key for key, part in parts(self._space).items() if self._gets_a_cnn(part)]
            table |= {"encoders": dict.fromkeys(keys, cnn)} if keys else {}
        if keywords:
            raise ConfigError("these features_extractor_kwargs need a features_extractor_class")
        return table, self._is_nature or "encoders" in table

    def _gets_a_cnn(self, space: Space[Any]) -> bool:
        has_three_axes = isinstance(space, Box) and len(space.shape) == 3
        return is_image(space) if self._scales_images else has_three_axes

    def _grids(self) -> list[str]:
        """The leaves that Rollick takes for images."""
        leaves = Layout("obs", self._spaces["observation"]).leaves
        planes = [own for own in leaves if len(own.shape) == 2 and own.dtype == "uint8"]
        large = [own for own in planes if min(own.shape) >= 32]
        return [own.name for own in leaves if len(own.shape) == 3 or own in large]

    def _image_layout(self) -> dict[str, Any]:
        """Stable-Baselines3's reading of the images, where one setting holds for all of them."""
        named = {
            "obs" if key is None else f"obs.{key}": own for key, own in parts(self._space).items()
        }
        grids = [named[name] for name in self._grids() if name in named]
        pixels = {is_image(own) and self._scales_images for own in grids}
        is_last = {has_channels_last(own) for own in grids if self._gets_a_cnn(own)}
        table: dict[str, Any] = {"pixels": pixels.pop()} if len(pixels) == 1 else {}
        return table | (
            {"channels": "last" if any(is_last) else "first"} if len(is_last) == 1 else {}
        )

    def _finish(self, network: dict[str, Any], adam_eps: float | None = None) -> dict[str, Any]:
        kind, keywords = (self.rest.pop(f"optimizer_{own}", None) for own in ("class", "kwargs"))
        if self.rest:
            raise ConfigError(
                f"cannot translate {', '.join(self.rest)} in policy_kwargs. {OWN_WAY}"
            )
        if kind is None and keywords is None:
            return {"network": network}

        named = Named("torch.optim", "Adam") if kind is None else Named.of(kind)
        if named.name not in OPTIMIZERS or not (named.is_sb3s or named.module.startswith("torch.")):
            raise ConfigError(
                f"cannot translate the optimizer_class {named.name}; use {' or '.join(OPTIMIZERS)}"
            )
        if keywords is None and named.name == "Adam" and adam_eps:
            keywords = {"eps": adam_eps}
        table = without_fixed(keywords or {}, FIXED_FOR_OPTIMIZERS)
        # These choose how PyTorch computes the step, and not what it is.
        table = {key: value for key, value in table.items() if key not in ("foreach", "fused")}
        return {"network": network, "optimizer": {"kind": OPTIMIZERS[named.name]} | table}


def _nature_cnn(width: int) -> list[Any]:
    return [*NATURE_CONVOLUTIONS, {"linear": width}, "relu"]


def _layers(actor: Any, critic: Any, function: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keys for the actor's hidden layers, and those in which the critic's differ."""
    module, name = Named.of(function)
    is_class = callable(function) or isinstance(function, Named)
    may_compute = hasattr(function, "forward") or isinstance(function, Named)
    is_users = may_compute and not f"{module}.".startswith("torch.nn.")
    if not (is_class and (actor or critic)) or (
        name.lower() in DECLARED_ACTIVATIONS and not is_users
    ):
        # Rollick refuses an activation that no layer would use.
        activation = {"activation": name.lower()} if actor or critic else {}
        return {"hidden": actor} | activation, {} if critic == actor else {"hidden": critic}

    function = resolved(function)
    from rollick.sb3._extractors import activation as make

    layer = {"module": _named(partial(make, function), function)}
    own, critics = (
        {"layers": [each for width in widths for each in ({"linear": width}, layer)]}
        for widths in (actor, critic)
    )
    return own, {} if critic == actor else critics


def _named(factory: Callable[..., Any], users: Any) -> Callable[..., Any]:
    """Messages and the config then name the user's class."""
    return update_wrapper(factory, users, assigned=(), updated=())


def _widths(net_arch: Any, default: list[int]) -> tuple[Any, Any]:
    """The actor's hidden layers and the critic's."""
    if isinstance(net_arch, list) and len(net_arch) == 1 and isinstance(net_arch[0], Mapping):
        warnings.warn("net_arch is the dict itself, and not a list that holds one", stacklevel=2)
        net_arch = net_arch[0]
    if isinstance(net_arch, Mapping):
        return list(net_arch.get("pi", [])), list(net_arch.get("vf", []))
    return (default, default) if net_arch is None else (net_arch, net_arch)
