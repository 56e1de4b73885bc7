"""The agents of PettingZoo environments, each as one copy.

An agent that has ended, or has yet to appear, is idle until its environment has it act again.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rollick._envs import sharing
from rollick._envs.buffers import (
    CONTINUED,
    IDLE,
    TERMINATED,
    TRUNCATED,
    Buffers,
    InexactResume,
    Report,
)
from rollick._envs.calls import Call, call_each
from rollick._envs.copy import Options
from rollick._envs.layers import Env, attributes
from rollick._envs.local import ensure_distinct
from rollick._envs.masks import KEY, MaskSlot
from rollick._envs.reports import Reporter, as_number
from rollick._envs.statistics import Statistics
from rollick._envs.team import OBSERVATION, STATE, Team
from rollick._layout import Array, MismatchError
from rollick.errors import ConfigError, TrainingError


class TeamCopies:
    def __init__(self, envs: Sequence[Env], options: Options, global_state: bool) -> None:
        teams: list[Any] = [env.unwrapped for env in envs]
        spaces, size = teams[0].spaces(global_state), len(teams[0].agents)
        if any(not isinstance(own, Team) or own.agents != teams[0].agents for own in teams):
            raise ConfigError("the copies of a PettingZoo environment must have the same agents")
        ensure_distinct([own.parallel for own in teams])

        self.envs, self.buffers = list(envs), Buffers(spaces, size * len(teams))
        self._team_envs = [
            _TeamEnv(team, index * size, self.buffers, options, global_state)
            for index, team in enumerate(teams)
        ]
        self._marker: object = None

    def reset(self, seeds: Sequence[int]) -> None:
        self._marker = None
        for team_env in self._team_envs:
            team_env.start(seeds[team_env.first], 0)

    def step(self) -> list[Report]:
        self._marker = None
        return [report for team_env in self._team_envs for report in team_env.step()]

    def call(self, functions: Sequence[Call | None]) -> list[Any]:
        return call_each(functions, [team_env.team for team_env in self._team_envs])

    def save(self) -> list[bytes]:
        """Each environment's snapshot stands with its first agent."""
        own = {team_env.first: team_env.save() for team_env in self._team_envs}
        return [own.get(copy, b"") for copy in range(self.buffers.count)]

    def restore(self, snapshots: Sequence[bytes]) -> InexactResume | None:
        obstacles = (team_env.restore(snapshots[team_env.first]) for team_env in self._team_envs)
        return next((InexactResume(True, own) for own in obstacles if own), None)

    def statistics(self) -> Statistics:
        return {}

    def adopt_statistics(self, given: Statistics) -> None:
        """Gymnasium's wrappers, which keep those, do not apply here."""

    def remember(self) -> None:
        self._marker = self._marker or self._change_marker()

    def were_used(self) -> bool:
        return self._marker not in (None, self._change_marker())

    def release(self) -> None:
        """Nothing was frozen."""

    def close(self) -> None:
        for env in self.envs:
            env.close()

    def _change_marker(self) -> object:
        return [
            (sharing.is_taken_by(own.env, own), attributes(own.env.unwrapped))
            for own in self._team_envs
        ]


class _AgentSlot:
    """One agent's slice of the buffers."""

    def __init__(self, copy: int, buffers: Buffers, options: Options) -> None:
        self.copy, self._leaves = copy, buffers.observation_layout.leaves
        self.read_action = buffers.action_layout.reader(
            buffers.actions.reshape(buffers.count, -1)[copy]
        )
        self.observation, self.final = (
            [view[copy, ...] for view in buffers.shaped(arrays)]
            for arrays in (buffers.observations, buffers.final_observations)
        )
        self.mask = MaskSlot(buffers, buffers.masks, copy)
        self.final_mask = MaskSlot(buffers, buffers.final_masks, copy)
        self.reporter = Reporter(copy, options.info_keys)

    def write(self, observation: Any, targets: list[Array]) -> None:
        for leaf, target in zip(self._leaves, targets, strict=True):
            target[...] = leaf.take(observation)

    def clear(self) -> None:
        for leaf, target in zip(self._leaves, self.observation, strict=True):
            target[...] = leaf.nearest_readable(np.zeros_like(target))
        self.mask.write(None)


class _TeamEnv:
    """One environment. Each episode has a seed of its own, so its actions alone replay it."""

    def __init__(
        self, team: Team, first: int, buffers: Buffers, options: Options, global_state: bool
    ) -> None:
        self.team, self.env, self.first = team, team.parallel, first
        self._buffers, self._options, self._global_state = buffers, options, global_state
        self._copies = slice(first, first + len(team.agents))
        self._actions = buffers.rows(buffers.actions, self._copies)
        self._slots = {
            agent: _AgentSlot(copy, buffers, options)
            for copy, agent in enumerate(team.agents, first)
        }
        self._takes_masks = options.takes_masks(buffers)
        self._seed = self._episode = self._age = 0
        self._history = bytearray()
        self._live: list[Any] = []

    def start(self, seed: int, episode: int) -> None:
        self._seed, self._episode, self._age, self._history = seed, episode, 0, bytearray()
        sharing.take(self.env, self)
        own_seed = np.random.SeedSequence([seed, episode]).generate_state(1)[0] >> 1
        observations, infos = self.env.reset(seed=int(own_seed))
        if not self.env.agents:
            raise TrainingError(f"{self.team.name} has no agents after a reset")

        for agent, slot in self._slots.items():
            slot.reporter.totals = {}
            if agent not in self.env.agents:
                slot.clear()
        self._observe(observations, infos)

    def step(self) -> list[Report]:
        buffers, self._age = self._buffers, self._age + 1
        if self._age <= self._options.replay_limit:
            self._history += self._actions.data
        actions = {agent: self._slots[agent].read_action() for agent in self._live}
        observations, rewards, terminations, truncations, infos = self.env.step(actions)

        buffers.rewards[self._copies], buffers.outcomes[self._copies] = 0, IDLE
        is_cut, reports = self._age == self._options.time_limit, []
        for agent in actions:
            slot, info = self._slots[agent], infos.get(agent, {})
            buffers.rewards[slot.copy] = as_number(rewards.get(agent), slot.copy, "its reward")
            slot.reporter.add(info)
            if not terminations.get(agent) and (truncations.get(agent) or is_cut):
                buffers.outcomes[slot.copy] = TRUNCATED
                self._write(agent, observations, infos, slot.final, slot.final_mask, self._state())
            elif terminations.get(agent) or agent not in self.env.agents:
                # Nothing follows a termination, so the observation before will do.
                buffers.outcomes[slot.copy] = TERMINATED
                for final, last in zip(slot.final, slot.observation, strict=True):
                    final[...] = last
                slot.final_mask.write(None)
            else:
                buffers.outcomes[slot.copy] = CONTINUED
                continue
            reports += slot.reporter.finish(info)

        if is_cut or not self.env.agents:
            self.start(self._seed, self._episode + 1)
        else:
            self._observe(observations, infos)
        return reports

    def save(self) -> bytes:
        """A line of JSON, and then the actions."""
        header = {"seed": self._seed, "episode": self._episode, "check": self._checksum()}
        can_replay = 0 < self._options.replay_limit >= self._age
        return json.dumps(header if can_replay else {}).encode() + b"\n" + self._history

    def restore(self, snapshot: bytes) -> str | None:
        """Returns to the snapshot, or says why that is not possible."""
        line, _, actions = snapshot.partition(b"\n")
        header = json.loads(line or "{}")
        if "episode" not in header or not self._options.replay_limit:
            return "an open episode has more steps than env.replay_limit"

        self.start(header["seed"], header["episode"])
        for step in np.frombuffer(actions, np.float32).reshape(-1, self._actions.size):
            self._actions[:] = step
            self.step()
        if (self._episode, self._checksum()) == (header["episode"], header["check"]):
            return None
        return (
            f"replaying an open episode of {self.team.name} gave another result, so it has "
            "randomness that reset(seed=...) does not decide"
        )

    def _observe(self, observations: Mapping[Any, Any], infos: Mapping[Any, Any]) -> None:
        self._live, state = list(self.env.agents), self._state()
        for agent in self._live:
            if (slot := self._slots.get(agent)) is None:
                raise TrainingError(f"{agent!r} is not among {self.team.name}'s possible_agents")
            self._write(agent, observations, infos, slot.observation, slot.mask, state)

    def _state(self) -> Any:
        return self.env.state() if self._global_state else None

    def _write(
        self,
        agent: Any,
        observations: Mapping[Any, Any],
        infos: Mapping[Any, Any],
        targets: list[Array],
        mask: MaskSlot,
        state: Any,
    ) -> None:
        own = observations.get(agent)
        try:
            whole = {OBSERVATION: own, STATE: state} if self._global_state else own
            self._slots[agent].write(whole, targets)
        except MismatchError as mismatch:
            raise TrainingError(
                f"agent {agent!r} gave {mismatch}, at step {self._age} of an episode; see its "
                "observation_space"
            ) from None
        if self._takes_masks:
            # PettingZoo's convention allows either place.
            holder = own if isinstance(own, Mapping) and KEY in own else infos.get(agent, {})
            mask.write(holder.get(KEY))

    def _checksum(self) -> int:
        arrays = (self._buffers.rows(own, self._copies) for own in self._buffers.observations)
        return zlib.crc32(b"".join(own.tobytes() for own in arrays))
