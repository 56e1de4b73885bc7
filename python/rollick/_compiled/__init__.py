"""Environments in machine code: from Python through Numba, or from a shared library."""

from rollick._compiled.env import CompiledEnv, MachineCodeEnv

__all__ = ["CompiledEnv", "MachineCodeEnv"]
