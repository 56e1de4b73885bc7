"""Stable-Baselines3's policy names and `policy_kwargs` as a `[network]` table."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial, update_wrapper
from typing import Any

from rollick._layout import Layout
from rollick._spaces import Description, is_continuous
from rollick.errors import ConfigError
from rollick.sb3._translation import without_fixed

ENCODERS = {"Mlp": "mlp", "Cnn": "nature_cnn", "MultiInput": None}
FIXED = {
    "normalize_images": True,
    "squash_output": False,
    "full_std": True,
    "use_expln": False,
}
FIXED_FOR_MEMORY = {"n_lstm_layers": 1, "shared_lstm": False}
FIXED_OFF_POLICY = {"normalize_images": True}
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


def translate_actor_critic(
    policy: Any,
    policy_kwargs: Mapping[str, Any],
    spaces: Description,
    is_recurrent: bool,
    may_share_weights: bool,
) -> dict[str, Any]:
    usual = _usual_encoder(policy, "LstmPolicy" if is_recurrent else "Policy")
    rest = without_fixed(policy_kwargs, FIXED)
    is_nature, is_orthogonal = _is_nature(usual, rest), rest.pop("ortho_init", True)
    table = _encoder(usual, rest, spaces, is_orthogonal)

    actor, critic_widths = _widths(rest.pop("net_arch", None), [] if is_nature else [64, 64])
    layers, critic = _layers(actor, critic_widths, rest.pop("activation_fn", "tanh"))
    table |= layers

    shares = rest.pop("share_features_extractor", True)
    if shares and may_share_weights and _has_weights(table["encoder"], spaces):
        critic["share_encoder"] = True
    if is_recurrent:
        rest = without_fixed(rest, FIXED_FOR_MEMORY)
        table["memory"] = {"kind": "lstm", "size": rest.pop("lstm_hidden_size", 256)}
        critic |= {} if rest.pop("enable_critic_lstm", True) else {"memoryless": True}
    table["critic"] = critic or "copy"

    table["orthogonal"] = is_orthogonal
    if "log_std_init" in rest:
        table["log_std_init"] = rest.pop("log_std_init")
    if is_continuous(spaces["action"]):
        table["scale_actions"] = False
    _refuse(rest)
    return table


def translate_q_network(
    policy: Any, policy_kwargs: Mapping[str, Any], spaces: Description
) -> dict[str, Any]:
    usual, rest = _usual_encoder(policy), without_fixed(policy_kwargs, FIXED_OFF_POLICY)
    if (widths := rest.pop("net_arch", None)) is None:
        widths = [] if _is_nature(usual, rest) else [64, 64]
    if isinstance(widths, Mapping):
        raise ConfigError("DQN has one network, so its net_arch is a list, such as [64, 64]")

    table = _encoder(usual, rest, spaces)
    table |= _layers(widths, widths, rest.pop("activation_fn", "relu"))[0]
    _refuse(rest)
    return table


def translate_actor_and_critics(
    policy: Any,
    policy_kwargs: Mapping[str, Any],
    spaces: Description,
    default_widths: list[int],
    critics: int,
) -> dict[str, Any]:
    usual, rest = _usual_encoder(policy), without_fixed(policy_kwargs, FIXED_OFF_POLICY)
    default_widths = [256, 256] if _is_nature(usual, rest) else default_widths
    table = _encoder(usual, rest, spaces)
    if rest.pop("n_critics", critics) != critics:
        raise ConfigError(
            "cannot translate this n_critics; DDPG has one critic, and TD3 and SAC have two. "
            "For DDPG with two, use TD3(policy_delay=1, target_noise_clip=0)"
        )
    if rest.pop("share_features_extractor", False) and _has_weights(table["encoder"], spaces):
        raise ConfigError(
            "cannot translate share_features_extractor=True; off-policy, the actor and each "
            "critic have an encoder of their own"
        )

    if (net_arch := rest.pop("net_arch", None)) is None:
        net_arch = default_widths
    if not isinstance(net_arch, Mapping):
        net_arch = {"pi": net_arch, "qf": net_arch}
    if net_arch.keys() != {"pi", "qf"}:
        raise ConfigError(f"net_arch must be a list or dict(pi=..., qf=...), not {net_arch!r}")

    layers, critic = _layers(net_arch["pi"], net_arch["qf"], rest.pop("activation_fn", "relu"))
    _refuse(rest)
    return table | layers | ({"critic": critic} if critic else {})


def _usual_encoder(policy: Any, suffix: str = "Policy") -> str | None:
    encoders = {kind + suffix: encoder for kind, encoder in ENCODERS.items()}
    if not isinstance(policy, str) or policy not in encoders:
        raise ConfigError(
            f"cannot translate the policy {policy!r}; use {' or '.join(encoders)}. {OWN_WAY}"
        )
    return encoders[policy]


def _is_nature(usual: str | None, policy_kwargs: Mapping[str, Any]) -> bool:
    own = policy_kwargs.get("features_extractor_class")
    return usual == "nature_cnn" if own is None else getattr(own, "__name__", "") == "NatureCNN"


def _encoder(
    usual: str | None, rest: dict[str, Any], spaces: Description, is_orthogonal: bool = False
) -> dict[str, Any]:
    """Takes the feature extractor's keys out of `rest`."""
    make = rest.pop("features_extractor_class", None)
    keywords = dict(rest.pop("features_extractor_kwargs", None) or {})
    if make is not None:
        from rollick._torch.sb3 import extractor

        # The extractor scales its own images, since Stable-Baselines3 tells them by other signs.
        leaves = Layout("obs", spaces["observation"]).leaves
        pictures = (leaf.shape for leaf in leaves if leaf.dtype == "uint8")
        has_pixels = any(sum(side >= 32 for side in shape) > 1 for shape in pictures)
        table = {"encoder": _named(partial(extractor, make, keywords, is_orthogonal), make)}
        return table | ({"pixels": False} if has_pixels else {})

    width = keywords.pop("features_dim" if usual else "cnn_output_dim", None)
    if keywords or (width and not _has_weights(usual, spaces)):
        raise ConfigError("these features_extractor_kwargs need a features_extractor_class")
    return {"encoder": [*NATURE_CONVOLUTIONS, {"linear": width}, "relu"] if width else usual}


def _has_weights(encoder: Any, spaces: Description) -> bool:
    leaves = Layout("obs", spaces["observation"]).leaves
    return callable(encoder) or (encoder != "mlp" and any(len(leaf.shape) == 3 for leaf in leaves))


def _layers(actor: Any, critic: Any, function: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keys for the actor's hidden layers, and those in which the critic's differ."""
    name = getattr(function, "__name__", function)
    is_users = hasattr(function, "forward") and not function.__module__.startswith("torch.nn.")
    if not callable(function) or (str(name).lower() in DECLARED_ACTIVATIONS and not is_users):
        # Rollick refuses an activation that no layer would use.
        activation = {"activation": name} if actor or critic else {}
        return {"hidden": actor} | activation, {} if critic == actor else {"hidden": critic}

    from rollick._torch.sb3 import activation as make

    module = {"module": _named(partial(make, function), function)}
    own, critics = (
        {"layers": [layer for width in widths for layer in ({"linear": width}, module)]}
        for widths in (actor, critic)
    )
    return own, {} if critic == actor else critics


def _named(factory: Callable[..., Any], users: Any) -> Callable[..., Any]:
    """Messages and the config then name the user's class."""
    return update_wrapper(factory, users, assigned=(), updated=())


def _refuse(rest: Mapping[str, Any]) -> None:
    if rest:
        raise ConfigError(f"cannot translate {', '.join(rest)} in policy_kwargs. {OWN_WAY}")


def _widths(net_arch: Any, default: list[int]) -> tuple[Any, Any]:
    """The actor's hidden layers and the critic's."""
    if isinstance(net_arch, list) and len(net_arch) == 1 and isinstance(net_arch[0], Mapping):
        net_arch = net_arch[0]
    if isinstance(net_arch, Mapping):
        return list(net_arch.get("pi", [])), list(net_arch.get("vf", []))
    return (default, default) if net_arch is None else (net_arch, net_arch)
