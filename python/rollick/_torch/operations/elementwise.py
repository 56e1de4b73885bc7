"""Arithmetic, comparisons and activations"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from rollick._torch.operations.table import Call, entry
from rollick._torch.value import Operand, Value

LARGEST = torch.finfo(torch.float32).max


def _same(name: str) -> Callable[[Value], Value]:
    return lambda x: x.unary(name)


for _name in ("neg", "abs", "exp", "log", "sqrt", "sin", "cos", "erf", "tanh", "sigmoid", "relu"):
    entry(_name)(_same(_name))

entry("sub")(lambda a, b, alpha=1: a - b * alpha)
entry("rsub")(lambda a, b, alpha=1: b - a * alpha)
entry("mul")(lambda a, b: a * b)
entry("reciprocal")(lambda x: 1 / x)
entry("rsqrt")(lambda x: 1 / x.sqrt())
entry("addcmul")(lambda x, a, b, value=1: x + a * b * value)
entry("addcdiv")(lambda x, a, b, value=1: x + a / b * value)
entry("lerp")(lambda a, b, weight: a + (b - a) * weight)
entry("hypot")(lambda a, b: (a * a + b * b).sqrt())

entry("exp2")(lambda x: (x * math.log(2)).exp())
entry("log2")(lambda x: x.log() / math.log(2))
entry("log10")(lambda x: x.log() / math.log(10))
entry("acosh")(lambda x: (x + (x * x - 1).sqrt()).log())
entry("xlogy")(lambda a, b: a * (a.equals(0) * b.equals(0)).where(1, b).log())
entry("erfc")(lambda x: 1 - x.unary("erf"))
entry("tan")(lambda x: x.unary("sin") / x.unary("cos"))
entry("sinh")(lambda x: (expm1(x) - expm1(-x)) * 0.5)
entry("cosh")(lambda x: (x.exp() + (-x).exp()) * 0.5)
entry("atanh")(lambda x: (log1p(x) - log1p(-x)) * 0.5)
entry("asin")(lambda x: atan(x / (1 - x * x).sqrt()))
entry("acos")(lambda x: math.pi / 2 - atan(x / (1 - x * x).sqrt()))

entry("sign sgn")(lambda x: (x > 0) - (x < 0))
entry("round")(lambda x, decimals=0: (x * 10**decimals).unary("round") / 10**decimals)
entry("ceil")(lambda x: -floor(-x))
entry("frac")(lambda x: x - trunc(x))
entry("floor_divide")(lambda a, b: floor(a / b))
entry("remainder")(lambda a, b: a - floor(a / b) * b)
entry("fmod")(lambda a, b: a - trunc(a / b) * b)

entry("eq")(lambda a, b: a.equals(b))
entry("ne")(lambda a, b: 1 - a.equals(b))
entry("lt")(lambda a, b: a < b)
entry("gt")(lambda a, b: a > b)
entry("le")(lambda a, b: 1 - (a > b))
entry("ge")(lambda a, b: 1 - (a < b))
entry("isnan")(lambda x: 1 - x.equals(x))
entry("isinf")(lambda x: abs(x) > LARGEST)
entry("isneginf")(lambda x: x < -LARGEST)
entry("isposinf")(lambda x: x > LARGEST)
entry("logical_not")(lambda x: x.equals(0))
entry("logical_and")(lambda a, b: truth(a) * truth(b))
entry("logical_or")(lambda a, b: truth(a).at_least(truth(b)))
entry("logical_xor")(lambda a, b: abs(truth(a) - truth(b)))
entry("where")(lambda condition, a, b: condition.where(a, b))
entry("masked_fill")(lambda x, mask, value: mask.where(value, x))
entry("fmax")(lambda a, b: a.equals(a).where((b > a).where(b, a), b))
entry("fmin")(lambda a, b: a.equals(a).where((b < a).where(b, a), b))
entry("clamp_min")(lambda x, low: x.at_least(low))
entry("clamp_max")(lambda x, high: x.at_most(high))

entry("silu")(lambda x: x * x.unary("sigmoid"))
entry("mish")(lambda x: x * x.unary("softplus").unary("tanh"))
entry("log_sigmoid_forward")(lambda x: -(-x).unary("softplus"))
entry("leaky_relu _prelu_kernel")(lambda x, slope=0.01: (x > 0).where(x, x * slope))
entry("threshold")(lambda x, threshold, value: (x > threshold).where(x, value))
entry("hardsigmoid")(lambda x: hardtanh(x + 3, 0, 6) / 6)
entry("hardswish")(lambda x: x * hardtanh(x + 3, 0, 6) / 6)
entry("hardshrink")(lambda x, lambd=0.5: (abs(x) > lambd).where(x, 0))
entry("softshrink")(lambda x, lambd=0.5: x - clamp(x, -lambd, lambd))
entry("celu")(lambda x, alpha=1: elu(x, alpha, 1, 1 / alpha))


def truth(x: Value) -> Value:
    return 1 - x.equals(0)


def root(x: Value) -> Value:
    """The square root, with a gradient of 0 at 0, as PyTorch's norms have."""
    return x.where(x.where(x, 1).sqrt(), 0)


@entry("add", takes_call=True)
def add(call: Call, a: Value, b: Operand, alpha: float = 1) -> Value:
    return truth(a + b) if call.result.dtype == torch.bool else a + b * alpha


@entry("bitwise_not bitwise_and bitwise_or bitwise_xor", takes_call=True)
def bitwise(call: Call, a: Value, b: Operand = 1) -> Value | None:
    if call.result.dtype != torch.bool:
        return None
    if "and" in call.name:
        return a * b
    return a.at_least(b) if "_or" in call.name else abs(a - b)


@entry("div")
def div(a: Value, b: Operand, rounding_mode: str | None = None) -> Value:
    return {None: lambda x: x, "floor": floor, "trunc": trunc}[rounding_mode](a / b)


@entry("floor")
def floor(x: Value) -> Value:
    nearest = x.unary("round")
    return nearest - (x < nearest)


@entry("trunc")
def trunc(x: Value) -> Value:
    whole = floor(abs(x))
    return (x < 0).where(-whole, whole)


@entry("pow")
def power(x: Value | float, exponent: Value | float) -> Value:
    if isinstance(exponent, Value):
        if exponent.known is None or exponent.known.size > 1:
            return _general_power(exponent.lift(x), exponent)
        x, exponent = exponent.lift(x), exponent.known.item()
    assert isinstance(x, Value) and not isinstance(exponent, Value)

    if exponent < 0:
        return 1 / power(x, -exponent)
    if exponent in (0, 0.5, 1):
        return x.sqrt() if exponent == 0.5 else x if exponent else x.equals(x)
    if exponent % 1:
        return _general_power(x, exponent)
    half = power(x, exponent // 2)
    return half * half * x if exponent % 2 else half * half


def _general_power(x: Value, exponent: Operand) -> Value:
    exponent = x.lift(exponent)
    size = x.where((abs(x).where(abs(x), 1).log() * exponent).exp(), exponent.equals(0))
    return (x < 0).where(size * (exponent.detach() * math.pi).unary("cos"), size)


@entry("log1p")
def log1p(x: Value) -> Value:
    """Near zero, a series keeps the digits that 1 + x would lose."""
    return (abs(x) < 0.01).where(x * (1 - x * (0.5 - x / 3)), (1 + x).log())


@entry("expm1")
def expm1(x: Value) -> Value:
    return (abs(x) < 0.01).where(x * (1 + x * (0.5 + x / 6)), x.exp() - 1)


@entry("logaddexp")
def logaddexp(a: Value, b: Value) -> Value:
    return maximum(a, b) + (-abs(a - b)).unary("softplus")


@entry("lgamma")
def lgamma(x: Value) -> Value:
    """Stirling's series, four steps further up. For x > 0."""
    z = x + 4
    series = (1 / 12 - (1 / 360 - 1 / (1260 * z * z)) / (z * z)) / z
    steps = (x * (x + 3)).log() + ((x + 1) * (x + 2)).log()
    return (z - 0.5) * z.log() - z + math.log(math.tau) / 2 + series - steps


@entry("digamma")
def digamma(x: Value) -> Value:
    """The derivative of the above."""
    z = x + 4
    series = (1 / 12 - (1 / 120 - 1 / (252 * z * z)) / (z * z)) / (z * z)
    return z.log() - 0.5 / z - series - (1 / x + 1 / (x + 1) + 1 / (x + 2) + 1 / (x + 3))


@entry("asinh")
def asinh(x: Value) -> Value:
    sign = (x < 0).where(-1, 1)
    return sign * log1p(sign * x + x * x / (1 + (1 + x * x).sqrt()))


@entry("atan")
def atan(x: Value) -> Value:
    """Three halvings of the angle, and then the series."""
    x = clamp(x, -1e18, 1e18)
    for _ in range(3):
        x = x / (1 + (1 + x * x).sqrt())
    square = x * x
    return 8 * x * (1 - square * (1 / 3 - square * (1 / 5 - square / 7)))


@entry("atan2")
def atan2(y: Value, x: Value) -> Value:
    """Divides by the larger of the two, so that the axes are no special case."""
    is_steep, half_turn = abs(y) > abs(x), (y < 0).where(-math.pi, math.pi)
    divisor = is_steep.where(y, x)
    angle = atan(is_steep.where(x, y) / divisor.where(divisor, 1))
    return is_steep.where(half_turn * 0.5 - angle, angle + (x < 0) * half_turn)


@entry("logit")
def logit(x: Value, eps: float | None = None) -> Value:
    x = x if eps is None else clamp(x, eps, 1 - eps)
    return (x / (1 - x)).log()


@entry("maximum")
def maximum(a: Value, b: Value) -> Value:
    """A tie shares the gradient."""
    return (a.at_least(b) + b.at_least(a)) * 0.5


@entry("minimum")
def minimum(a: Value, b: Value) -> Value:
    return (a.at_most(b) + b.at_most(a)) * 0.5


@entry("clamp")
def clamp(x: Value, min: Operand | None = None, max: Operand | None = None) -> Value:
    x = x if min is None else x.at_least(min)
    return x if max is None else x.at_most(max)


@entry("hardtanh")
def hardtanh(x: Value, low: float = -1, high: float = 1) -> Value:
    """Unlike `clamp`, it has no gradient at its bounds."""
    return x.lift(high).at_most(x.lift(low).at_least(x))


@entry("nan_to_num")
def nan_to_num(
    x: Value, nan: float | None = None, posinf: float | None = None, neginf: float | None = None
) -> Value:
    x = x.equals(x).where(x, nan or 0)
    x = (x > LARGEST).where(LARGEST if posinf is None else posinf, x)
    return (x < -LARGEST).where(-LARGEST if neginf is None else neginf, x)


@entry("elu")
def elu(x: Value, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Value:
    return (x.unary("relu") + ((x.at_most(0) * input_scale).exp() - 1) * alpha) * scale


@entry("gelu")
def gelu(x: Value, approximate: str = "none") -> Value:
    if approximate == "tanh":
        return x * (x * (1 + x * x * 0.044715) * math.sqrt(8 / math.pi)).unary("sigmoid")
    return x * ((x * math.sqrt(0.5)).unary("erf") * 0.5 + 0.5)


@entry("softplus")
def softplus(x: Value, beta: float = 1, threshold: float = 20) -> Value:
    smooth = (x * beta).unary("softplus") / beta
    return smooth if threshold >= 20 else (x * beta > threshold).where(x, smooth)


@entry("glu")
def glu(x: Value, dim: int = -1) -> Value:
    x, half = x.moveaxis(dim, 0), x.shape[dim] // 2
    return (x[:half] * x[half:].unary("sigmoid")).moveaxis(0, dim)


@entry("_to_copy", takes_call=True)
def to_copy(call: Call, x: Value, **_: Any) -> Value | None:
    return cast(x, call.arguments[0].dtype, call.result.dtype)


def cast(x: Value, source: torch.dtype, target: torch.dtype) -> Value | None:
    """The engine holds every type as float32."""
    if source == target or target in (torch.float32, torch.float64):
        return x
    if target == torch.bool:
        return truth(x)
    if target.is_floating_point or target.is_complex:
        return None
    return trunc(x) if source.is_floating_point else x
