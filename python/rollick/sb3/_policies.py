"""Stable-Baselines3's policy names and `policy_kwargs` as a `[network]` table."""

from __future__ import annotations

from collections.abc import Mapping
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
DECLARED = (
    "Rollick's networks are declared, as in rollick.PPO(network={'hidden': [64, 64], "
    "'activation': 'relu'})"
)


def translate_actor_critic(
    policy: Any,
    policy_kwargs: Mapping[str, Any],
    spaces: Description,
    is_recurrent: bool,
    may_share_weights: bool,
) -> dict[str, Any]:
    encoder = _encoder(policy, "LstmPolicy" if is_recurrent else "Policy")
    rest = without_fixed(policy_kwargs, FIXED)
    default_widths = [] if encoder == "nature_cnn" else [64, 64]
    actor, critic_widths = _widths(rest.pop("net_arch", None), default_widths)
    table: dict[str, Any] = {"encoder": encoder, "hidden": actor}
    critic: dict[str, Any] = {} if critic_widths == actor else {"hidden": critic_widths}

    shares = rest.pop("share_features_extractor", True)
    if shares and may_share_weights and _has_cnn(encoder, spaces):
        critic["share_encoder"] = True
    if is_recurrent:
        rest = without_fixed(rest, FIXED_FOR_MEMORY)
        table["memory"] = {"kind": "lstm", "size": rest.pop("lstm_hidden_size", 256)}
        critic |= {} if rest.pop("enable_critic_lstm", True) else {"memoryless": True}
    table["critic"] = critic or "copy"

    table |= _activation(rest.pop("activation_fn", "tanh"), actor or critic_widths)
    table["orthogonal"] = rest.pop("ortho_init", True)
    if "log_std_init" in rest:
        table["log_std_init"] = rest.pop("log_std_init")
    if is_continuous(spaces["action"]):
        table["scale_actions"] = False
    _refuse(rest)
    return table


def translate_q_network(policy: Any, policy_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    encoder, rest = _encoder(policy), without_fixed(policy_kwargs, FIXED_OFF_POLICY)
    if (widths := rest.pop("net_arch", None)) is None:
        widths = [] if encoder == "nature_cnn" else [64, 64]
    if isinstance(widths, Mapping):
        raise ConfigError("DQN has one network, so its net_arch is a list, such as [64, 64]")

    activation = _activation(rest.pop("activation_fn", "relu"), widths)
    _refuse(rest)
    return {"encoder": encoder, "hidden": widths} | activation


def translate_actor_and_critics(
    policy: Any,
    policy_kwargs: Mapping[str, Any],
    spaces: Description,
    default_widths: list[int],
    critics: int,
) -> dict[str, Any]:
    encoder, rest = _encoder(policy), without_fixed(policy_kwargs, FIXED_OFF_POLICY)
    if rest.pop("n_critics", critics) != critics:
        raise ConfigError(
            "cannot translate this n_critics; DDPG has one critic, and TD3 and SAC have two. "
            "For DDPG with two, use TD3(policy_delay=1, target_noise_clip=0)"
        )
    if rest.pop("share_features_extractor", False) and _has_cnn(encoder, spaces):
        raise ConfigError(
            "cannot translate share_features_extractor=True; off-policy, the actor and each "
            "critic have a CNN of their own"
        )

    if (net_arch := rest.pop("net_arch", None)) is None:
        net_arch = [256, 256] if encoder == "nature_cnn" else default_widths
    if not isinstance(net_arch, Mapping):
        net_arch = {"pi": net_arch, "qf": net_arch}
    if net_arch.keys() != {"pi", "qf"}:
        raise ConfigError(f"net_arch must be a list or dict(pi=..., qf=...), not {net_arch!r}")

    actor, critic = net_arch["pi"], net_arch["qf"]
    table = {"encoder": encoder, "hidden": actor}
    table |= {} if critic == actor else {"critic": {"hidden": critic}}
    table |= _activation(rest.pop("activation_fn", "relu"), actor or critic)
    _refuse(rest)
    return table


def _encoder(policy: Any, suffix: str = "Policy") -> str | None:
    encoders = {kind + suffix: encoder for kind, encoder in ENCODERS.items()}
    if not isinstance(policy, str) or policy not in encoders:
        raise ConfigError(
            f"cannot translate the policy {policy!r}; use {' or '.join(encoders)}. {DECLARED}"
        )
    return encoders[policy]


def _has_cnn(encoder: str | None, spaces: Description) -> bool:
    leaves = Layout("obs", spaces["observation"]).leaves
    return encoder != "mlp" and any(len(leaf.shape) == 3 for leaf in leaves)


def _activation(function: Any, widths: Any) -> dict[str, Any]:
    """Rollick refuses an activation that no layer would use."""
    return {"activation": getattr(function, "__name__", function)} if widths else {}


def _refuse(rest: Mapping[str, Any]) -> None:
    if rest:
        raise ConfigError(f"cannot translate {', '.join(rest)} in policy_kwargs. {DECLARED}")


def _widths(net_arch: Any, default: list[int]) -> tuple[Any, Any]:
    """The actor's hidden layers and the critic's."""
    if isinstance(net_arch, list) and len(net_arch) == 1 and isinstance(net_arch[0], Mapping):
        net_arch = net_arch[0]
    if isinstance(net_arch, Mapping):
        return list(net_arch.get("pi", [])), list(net_arch.get("vf", []))
    return (default, default) if net_arch is None else (net_arch, net_arch)
