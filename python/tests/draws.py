"""Random tasks and settings. A number decides a draw, so a failure can be run again alone."""

import random
from copy import deepcopy
from functools import partial

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

import own_code
from noise import Noise, choices, parts

ON_POLICY = ["ppo", "a2c", "vpg", "trpo"]
CONTINUOUS = ["sac", "tqc", "crossq", "td7", "td3", "ddpg", "rdpg", "naf"]
Q_LEARNING = ["pqn", "dqn"]
ALGORITHMS = [*ON_POLICY, *Q_LEARNING, *CONTINUOUS, "bc"]

CHOICES = [Discrete(2), Discrete(5), Discrete(3, start=-1, dtype=np.int8)]
QUANTITIES = [
    Box(-1, 1, (1,)),
    Box(-2, 3, (3,)),
    Box(-1, 1, (2, 2), np.float64),
    Box(0, 1, ()),
    Box(np.float32([0, -10, 3]), np.float32([0.1, 30, 3])),
]
OTHER_LEAVES = [
    Box(-np.inf, np.inf, (2,)),
    Box(-3, 4, (2,), np.int64),
    Box(0, 1, (3,), np.bool_),
    Discrete(1),
    MultiBinary([2, 3]),
    MultiDiscrete([[2, 3], [4, 1]], start=[[1, 0], [-2, 5]]),
]
SMALL_IMAGES = [
    Box(0, 10, (7, 7, 3), np.uint8),
    Box(0, 1, (6, 5, 2), np.bool_),
    Box(-1, 1, (2, 5, 8)),
]
SCREENS = [Box(0, 255, (3, 36, 36), np.uint8), Box(0, 255, (37, 38), np.uint8)]
CONVOLUTIONS = [
    {"conv": {"channels": 3, "kernel": 3, "stride": 2, "padding": 1}},
    "elu",
    "residual",
    {"max_pool": {"kernel": 2}},
]
DENSE = [{"linear": 6}, "layer_norm", "elu"]

OPTIONS = {
    "env": {
        "frame_stack": [2, 3],
        "normalize_obs": [True],
        "normalize_reward": [True],
        "sign_rewards": [True],
        "reward_delay": [3],
        "max_episode_steps": [1, 6],
    },
    "on-policy": {
        "learning_rate": [{"linear": [1e-3, 0]}],
        "gae_lambda": [0.5],
        "normalize_advantage": [False, True],
        "positive_advantage": [True],
        "log_kl": [True],
    },
    "entropy": {
        "entropy_mode": ["max"],
        "entropy_estimate": ["sampled"],
        "entropy_softplus": [True],
    },
    "off-policy": {
        "learning_rate": [{"linear": [1e-3, 0]}],
        "learning_starts": [0, [2, "episode"]],
        "train_freq": [[2, "episode"]],
        "n_steps": [3],
        "prioritized": [True],
        "reward_scale": [0.1],
        "max_grad_norm": [0.5],
    },
    "ppo": {
        "objective": ["surrogate", "vanilla"],
        "clip_range_vf": [0.2],
        "target_kl": [0.001],
        "n_critic_updates": [1],
        "critic_target": ["returns"],
    },
    "a2c": {"use_rms_prop": [False]},
    "vpg": {"max_grad_norm": [0.5]},
    "trpo": {"sub_sampling_factor": [2]},
    "pqn": {"q_lambda": [0.0, 1.0], "exploration_final_eps": [0.0]},
    "dqn": {
        "double": [False],
        "dueling": [True],
        "noisy": [True],
        "tau": [0.1],
        "n_quantiles": [1, 5],
    },
    "tqc": {"n_critics": [1, 3], "n_quantiles": [4], "ent_coef": [0.1]},
    "crossq": {"n_critics": [1, 3], "renorm_warmup_steps": [3], "policy_delay": [1]},
    "td7": {"n_critics": [1, 3], "policy_delay": [3]},
    "her": {"n_sampled_goal": [1], "goal_selection_strategy": ["final", "episode"]},
    "sac": {"ent_coef": [0.1], "use_sde": [True], "target_update_interval": [3]},
    "td3": {"policy_delay": [3]},
    "ddpg": {"critic_learning_rate": [3e-3]},
    "rdpg": {"actor_learning_rate": [3e-3]},
    "naf": {"policy": ["gaussian", "boltzmann"]},
    "bc": {"validation": [0.0, 0.5]},
    "any bonus": {
        "normalize": ["off", "deviation", "discounted", "mean", "standard"],
        "value_head": [True, False],
        "features": [4],
    },
    "noveld": {"alpha": [1.0], "memory_size": [3]},
    "icm": {"joint": [True], "random_features": [True]},
    "rnd": {"statistics": ["fixed"], "noisy": [True]},
    "episodic": {"similarity": ["max", "tenth_largest"], "hidden_size": [8], "online": [False]},
    "drop_bottleneck": {"joint": [True], "comparisons": [2], "nearest": [True]},
    "ensemble": {"form": ["max", "mean", "mixture", "min"], "members": [3]},
    "bottleneck": {"noise": ["dropout"], "sni": [False], "samples": [2]},
    "randomize": {"eval_draws": [2], "feature_matching": [0.0]},
    "mixreg": {"mode": ["mixobs"], "alpha": [1.0]},
}
BONUSES = {
    "noveld": {},
    "icm": {"hidden_size": 8},
    "rnd": {},
    "episodic": {"reach": 1, "gap_factor": 2, "memory_size": 4, "buffer_size": 64},
    "drop_bottleneck": {"mask_samples": 2, "discriminator_steps": 1},
    "ensemble": {"hidden_size": 8, "n_epochs": 1, "buffer_size": 64},
}


def mirrored(leaf):
    """A mirror's signs for an action's leaf: one for each quantity, bit, or value of a choice."""
    if isinstance(leaf, Discrete | MultiDiscrete):
        return [1] * int(sum(count for count, _ in choices(leaf)))
    return [1 if choices(leaf) else -1] * int(np.prod(leaf.shape))


class Draw:
    """An algorithm, spaces and settings. Most fit together, and some conflict on purpose."""

    def __init__(self, number):
        self.random = random.Random(number)
        self.algorithm = self.pick(["ppo", "dqn", *ALGORITHMS])
        self.observations, self.actions = self.draw_observations(), self.draw_actions()
        self.compiled = None
        if self.chance(0.15):
            self.compiled = own_code.walk(self.actions not in QUANTITIES)
            self.observations = self.compiled.observation_space
            self.actions = self.compiled.action_space
        replays = self.algorithm in ["dqn", *CONTINUOUS]
        self.has_goals = self.sometimes(0.25, fits=replays) and not self.compiled
        if self.has_goals:
            goal = self.pick([Box(-1, 1, (2,)), MultiBinary(3)])
            self.observations = Dict(
                a=goal, achieved_goal=goal, desired_goal=goal, z=self.observations
            )
        self.masked = bool(choices(self.actions)) and self.chance(0.4)
        if self.compiled:
            self.masked = self.actions in CHOICES
        self.images = [leaf for leaf in parts(self.observations) if leaf in SMALL_IMAGES + SCREENS]
        self.has_screen = any(image in SCREENS for image in self.images)
        self.has_quantities = any(
            leaf not in SCREENS and not choices(leaf) for leaf in parts(self.observations)
        )
        self.is_on_policy = self.algorithm in ON_POLICY
        # Threads share only the passes of larger networks and batches.
        self.is_large = not self.has_screen and self.chance(0.35)

        self.settings = {"seed": number}
        self.set("algo", name=self.algorithm)
        self.task_count = 2 if self.sometimes(0.2, fits=self.is_on_policy) else 1
        self.draw_algorithm()
        if self.has_goals:
            self.set("her")
            self.vary("her", "her")
        self.draw_network()
        self.draw_bonuses()
        self.draw_regularizers()
        self.draw_pytorch()
        if self.chance(0.2):
            self.set("eval", every_steps=50, episodes=2, deterministic=self.chance(0.5))

    def __str__(self):
        return f"{self.observations} -> {self.actions}, masked={self.masked}: {self.settings}"

    def environments(self):
        """As keywords."""
        make = self.compiled or partial(Noise, self.observations, self.actions, self.masked)
        return {"tasks": [make] * self.task_count} if self.task_count > 1 else {"env": make}

    def config(self):
        tree = {}
        for path, value in deepcopy(self.settings).items():
            *tables, key = path.split(".")
            table = tree
            for name in tables:
                table = table.setdefault(name, {})
            table[key] = value
        return tree

    def pick(self, options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def sometimes(self, probability, fits=True):
        """What does not fit is drawn too, but seldom, so that most draws train."""
        return self.chance(probability if fits else 0.01)

    def set(self, table, **values):
        self.settings.setdefault(table, {})
        self.settings |= {f"{table}.{key}": value for key, value in values.items()}

    def has(self, *keys):
        return any(key in self.settings for key in keys)

    def vary(self, table, options, **fits):
        for key, values in OPTIONS[options].items():
            if self.sometimes(0.2, fits.get(key, True)):
                self.set(table, **{key: self.pick(values)})

    def nest(self, leaf):
        shapes = [
            lambda: Dict(z=leaf(), a=leaf()),
            lambda: Dict(z=leaf(), a=Tuple((leaf(), Dict(m=leaf())))),
            lambda: Tuple((leaf(), leaf())),
        ]
        return self.pick(shapes)() if self.chance(0.35) else leaf()

    def draw_observations(self):
        kinds = [QUANTITIES] * 4 + [SMALL_IMAGES] * 3 + [CHOICES, OTHER_LEAVES, OTHER_LEAVES]
        return self.nest(lambda: self.pick(SCREENS if self.chance(0.05) else self.pick(kinds)))

    def draw_actions(self):
        if self.algorithm in Q_LEARNING and self.chance(0.95):
            return self.pick(CHOICES)
        if self.algorithm in CONTINUOUS and self.chance(0.9):
            return self.pick(QUANTITIES)
        return self.nest(lambda: self.pick(self.pick([CHOICES, QUANTITIES, OTHER_LEAVES])))

    def draw_algorithm(self):
        name, copies = self.algorithm, self.task_count * self.pick([1, 2, 3])
        batch = self.pick([192, 256] if self.is_large else [5, 16])
        if name == "bc":
            self.settings["steps"] = 1_000 if self.is_large else 200
            self.set("algo", batch_size=batch)
            if self.chance(0.3):
                self.set("env", frame_stack=2)
            if self.sometimes(0.3, fits=self.has_quantities):
                self.set("env", normalize_obs=True)
        elif name in [*ON_POLICY, "pqn"]:
            horizon = -(-batch // copies) + self.pick([0, 7])
            self.settings["steps"] = horizon * copies * (3 if self.is_large else 5)
            self.set("algo", n_steps=horizon)
            self.draw_on_policy(batch)
        else:
            self.settings["steps"] = 240
            self.set("algo", buffer_size=self.pick([90, 500]), learning_starts=20, train_freq=12)
            self.set("algo", gradient_steps=2, batch_size=batch // 4 if name == "rdpg" else batch)
            self.draw_off_policy()

        if name != "bc":
            self.set("env", n_envs=copies)
            self.vary("env", "env", normalize_obs=self.has_quantities)
        self.vary("algo", name, use_sde=not self.has("noise"))

    def draw_on_policy(self, batch):
        if self.algorithm == "pqn":
            self.set("algo", batch_size=batch, n_epochs=2)
            return
        passes = {"ppo": "n_epochs", "vpg": "n_critic_updates", "trpo": "n_critic_updates"}
        if self.algorithm in passes:
            self.set("algo", batch_size=batch, **{passes[self.algorithm]: 2})
        if self.algorithm == "trpo":
            self.set("algo", cg_max_steps=3)
        self.vary("algo", "on-policy")
        if self.chance(0.5):
            self.set("algo", ent_coef=0.02)
            self.vary("algo", "entropy")
        if self.sometimes(0.2, fits=self.actions in QUANTITIES):
            self.set("algo", use_sde=True, sde_sample_freq=self.pick([-1, 3]))

    def draw_off_policy(self):
        self.vary("algo", "off-policy")
        if self.sometimes(0.5, fits=self.algorithm in CONTINUOUS):
            self.set("noise", kind=self.pick(["gaussian", "ou", "ou_weights", "adaptive"]))
            self.set("noise", decay=self.pick([1.0, 0.9]))
        if self.sometimes(0.7, fits=self.actions == OTHER_LEAVES[0]):
            self.set("network", action_bounds=[-2, 2])
        if self.algorithm == "naf" and self.sometimes(0.5, fits=not self.has("noise")):
            self.set("algo", policy="gaussian", actor_critic=True, buffer_size=7_000)
            self.set("algo", baseline=self.pick(["head", "target", "zero"]))
        if self.algorithm == "dqn":
            self.set("algo", target_update_interval=31)
        if self.algorithm == "td7":
            self.set("algo", embedding_size=self.pick([3, 64]), target_update_interval=5)
        # This teacher knows nothing of masks.
        if not self.masked and self.sometimes(0.4, fits=self.algorithm == "dqn"):
            rules = ["early", "random", "state_novelty", "advice_novelty", "uncertainty"]
            self.set("advice", teacher=lambda _: self.actions.start, rule=self.pick(rules))
            self.set("advice", budget=60)
            if self.settings["advice.rule"] == "uncertainty":
                self.set("algo", noisy=True)

    def draw_network(self):
        on_policy = self.is_on_policy
        if self.is_large:
            self.set("network", hidden=[96, 96])
        elif self.chance(0.3):
            self.set("network", layers=DENSE)
        else:
            self.set("network", hidden=self.pick([[], [8], [17, 3]]))

        if self.sometimes(0.5, fits=bool(self.images)):
            cnns = ["impala_cnn"] if self.chance(0.15) else [CONVOLUTIONS, CONVOLUTIONS, "mlp"]
            self.set("network", encoder=self.pick(cnns))
        elif self.chance(0.15):
            self.set("network", encoder=DENSE)
        if self.sometimes(0.2, fits=any(image.dtype == np.uint8 for image in self.images)):
            self.set("network", pixels=not self.has_screen)
        if self.sometimes(0.3, fits=isinstance(self.observations, Dict)):
            self.set("network", **self.pick([{"keys": ["z"]}, {"encoders": {"a": DENSE}}]))

        if self.chance(0.1):
            self.set("network", layer_norm=True)

        may_remember = self.algorithm != "td7" and not self.has("algo.actor_critic")
        if self.algorithm == "rdpg" or self.sometimes(0.35, may_remember):
            self.set("network.memory", kind=self.pick(["lstm", "gru"]), size=self.pick([3, 16]))
            self.set("network.memory", sequence_length=self.pick([1, 4, 24]))
        if self.sometimes(0.5, fits=self.algorithm not in ("bc", "naf", *Q_LEARNING)):
            critics = ["copy", {"hidden": [5]}]
            critics += [{"memoryless": True}] * ("network.memory" in self.settings)
            if self.sometimes(1, fits=on_policy and not self.has("algo.n_critic_updates")):
                critics += ["shared", "linear", {"share_encoder": True}]
                critics += ["gap"] * bool(self.images)
            self.set("network", critic=self.pick(critics))
        if self.sometimes(0.25, fits=on_policy and self.actions in CHOICES):
            self.set("network", q_head=True)
        if self.sometimes(0.12, fits=on_policy):
            self.set("network", heads=2)
        if self.sometimes(0.6, fits=self.task_count > 1 and not self.has("network.heads")):
            self.set("task_embedding", inference_epochs=1, window=3)
        if on_policy or self.algorithm == "bc":
            # At the usual gain of 0.01 every action would be near zero, whatever an export did.
            self.set("network.output", gain=1.0)

    def draw_bonuses(self):
        for name, sizes in BONUSES.items():
            if self.sometimes(0.17, fits=self.algorithm != "bc"):
                warm_up, every = self.pick([1, 20]), self.pick([16, 50])
                self.set(
                    f"bonus.{name}", warm_up=warm_up, every_steps=every, batch_size=16, **sizes
                )
                self.vary(f"bonus.{name}", name, joint=self.algorithm in ("ppo", "a2c", "vpg"))
                self.vary(f"bonus.{name}", "any bonus", value_head=self.is_on_policy)
                if self.has_screen:
                    self.set(f"bonus.{name}", encoder=CONVOLUTIONS)

    def draw_pytorch(self):
        if self.sometimes(0.3, fits=not self.has("network.encoders", "network.pixels")):
            self.set("network", encoder="own_code:Gated")
        if self.sometimes(0.25, fits=not self.has("regularizer.mixreg")):
            self.set(
                "losses", own=self.pick(["own_code:small_features", "own_code:steady_features"])
            )
        if self.sometimes(0.2, fits=self.algorithm != "bc"):
            self.set("bonus.mine", module="own_code:Surprise", every_steps=16, batch_size=16)

    def draw_regularizers(self):
        takes_all = self.algorithm in [*ON_POLICY, *Q_LEARNING]
        unblendable = ["network.memory", "network.heads", "task_embedding", "algo.prioritized"]
        needs = {
            "bottleneck": self.algorithm != "pqn",
            "randomize": self.images,
            "mixreg": not self.has(*unblendable, "algo.n_quantiles"),
        }
        for name, is_met in needs.items():
            if self.sometimes(0.22, fits=takes_all and is_met):
                self.set(f"regularizer.{name}", **{"size": 8} if name == "bottleneck" else {})
                may_average = self.actions in CHOICES and not self.has("network.memory")
                self.vary(f"regularizer.{name}", name, eval_draws=may_average)

        has_mirror_image = self.images or self.has_quantities
        if self.sometimes(0.25, fits=self.algorithm != "bc" and has_mirror_image):
            self.set("regularizer.mirror", **self.draw_mirror())

    def draw_mirror(self):
        others = [leaf for leaf in parts(self.observations) if leaf not in self.images]
        signs = [1 if choices(leaf) else -1 for leaf in others for _ in np.ndindex(leaf.shape)]
        maps = {"observation_signs": signs} if -1 in signs else {}
        if self.images:
            maps["flip"] = self.pick(["horizontal", "vertical"])
        if self.actions in CHOICES:
            maps["action_order"] = list(reversed(range(self.actions.n)))
            maps["loss"] = self.pick(["squared"] + ["kl"] * (self.algorithm not in Q_LEARNING))
        else:
            maps["action_signs"] = [sign for leaf in parts(self.actions) for sign in mirrored(leaf)]
        return maps
