"""Translates PyTorch code to the engine's graphs. It is imported only when a module needs it.

The code runs once, eagerly, on a batch of one row, and each ATen call is recorded by its entry in
`operations`. The engine runs that program on every row, so nothing here tracks a batch axis.
"""
