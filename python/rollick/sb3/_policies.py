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
    "ortho_init": True,
    "normalize_images": True,
    "squash_output": False,
    "full_std": True,
    "use_expln": False,
}
FIXED_FOR_MEMORY = {"n_lstm_layers": 1, "shared_lstm": False}
DECLARED = (
    "Rollick's networks are declared, as in rollick.PPO(network={'hidden': [64, 64], "
    "'activation': 'relu'})"
)


def translate_policy(
    policy: Any,
    policy_kwargs: Mapping[str, Any],
    spaces: Description,
    is_recurrent: bool,
    may_share_weights: bool,
) -> dict[str, Any]:
    suffix = "LstmPolicy" if is_recurrent else "Policy"
    encoders = {kind + suffix: encoder for kind, encoder in ENCODERS.items()}
    if not isinstance(policy, str) or policy not in encoders:
        raise ConfigError(
            f"cannot translate the policy {policy!r}; use {' or '.join(encoders)}. {DECLARED}"
        )

    rest, encoder = without_fixed(policy_kwargs, FIXED), encoders[policy]
    default_widths = [] if encoder == "nature_cnn" else [64, 64]
    actor, critic_widths = _widths(rest.pop("net_arch", None), default_widths)
    table: dict[str, Any] = {"encoder": encoder, "hidden": actor}
    critic: dict[str, Any] = {} if critic_widths == actor else {"hidden": critic_widths}

    has_image = any(len(leaf.shape) == 3 for leaf in Layout("obs", spaces["observation"]).leaves)
    shares = rest.pop("share_features_extractor", True)
    if shares and may_share_weights and has_image and encoder != "mlp":
        critic["share_encoder"] = True
    if is_recurrent:
        rest = without_fixed(rest, FIXED_FOR_MEMORY)
        table["memory"] = {"kind": "lstm", "size": rest.pop("lstm_hidden_size", 256)}
        critic |= {} if rest.pop("enable_critic_lstm", True) else {"memoryless": True}
    table["critic"] = critic or "copy"

    activation = rest.pop("activation_fn", "tanh")
    if actor or critic_widths:
        table["activation"] = getattr(activation, "__name__", activation)
    if "log_std_init" in rest:
        table["log_std_init"] = rest.pop("log_std_init")
    if is_continuous(spaces["action"]):
        table["scale_actions"] = False
    if rest:
        raise ConfigError(f"cannot translate {', '.join(rest)} in policy_kwargs. {DECLARED}")
    return table


def _widths(net_arch: Any, default: list[int]) -> tuple[Any, Any]:
    """The actor's hidden layers and the critic's."""
    if isinstance(net_arch, list) and len(net_arch) == 1 and isinstance(net_arch[0], Mapping):
        net_arch = net_arch[0]
    if isinstance(net_arch, Mapping):
        return list(net_arch.get("pi", [])), list(net_arch.get("vf", []))
    return (default, default) if net_arch is None else (net_arch, net_arch)
