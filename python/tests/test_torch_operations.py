"""Each supported operation, and random modules of them, against eager PyTorch."""

import inspect
import math
import random

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parametrizations

from rollick._torch.operations import ENTRIES
from translated import assert_as_in_pytorch, translated


def index(x, count):
    """Whole numbers below `count`, which depend on the row."""
    return (x.sigmoid() * count).long().clamp(max=count - 1)


def written(x, key, value):
    x = x.clone()
    x[key] = value
    return x


def rows(x):
    return torch.arange(len(x))


def without_gradient(x, w):
    with torch.no_grad():
        scale = (x * w).exp()
    return scale * x + w


def in_place(x, w):
    y = x * w
    view = y[:, 1:3].transpose(1, 2)
    view.mul_(2).add_(1).neg_()
    y[:, 0].zero_()
    y.data.clamp_(max=1)
    y[:, 3, :2].fill_(3)
    y[:, 3, 2:].copy_(w[0, 2:])
    return y


def masked_attention(x, w):
    return F.scaled_dot_product_attention(x, x * w, x + w, attn_mask=x[..., :4] > 0.5)


def frozen(layer):
    layer.running_mean.normal_(), layer.running_var.uniform_(0.5, 2)
    return layer.eval()


class Of(nn.Module):
    """A layer that takes or gives more than one tensor."""

    def __init__(self, layer, call=lambda layer, x: layer(x)[0]):
        super().__init__()
        self.layer, self.call = layer, call

    def forward(self, x):
        return self.call(self.layer, x)


# `x` is `[batch, 4, 6]`, and `w` is `[4, 6]`.
FORMULAS = [
    *(
        lambda x, w, name=name: getattr(torch, name)(x * w)
        for name in "neg abs exp sin cos erf erfc tanh sigmoid relu exp2 sinh cosh atan asinh expm1"
        " sign sgn round ceil floor trunc frac square".split()
    ),
    *(
        lambda x, w, name=name: getattr(torch, name)((x * w).sigmoid() * 0.8 + 0.1)
        for name in "log log2 log10 log1p sqrt rsqrt reciprocal tan asin acos atanh logit".split()
    ),
    *(
        lambda x, w, name=name: getattr(torch, name)(x, w)
        for name in "add sub rsub mul maximum minimum hypot logaddexp atan2 eq ne lt gt le"
        " ge".split()
    ),
    *(
        lambda x, w, name=name: getattr(F, name)(3 * x * w)
        for name in "silu mish logsigmoid leaky_relu hardsigmoid hardswish hardshrink softshrink"
        " celu elu selu gelu softplus softsign tanhshrink hardtanh relu6 glu normalize".split()
    ),
    *(
        lambda x, w, name=name, dim=dim: getattr(torch, name)(x * w, dim)
        for name in "sum mean amax amin argmax argmin max min std var logsumexp softmax log_softmax"
        " cumsum cumprod prod sort median var_mean std_mean argsort".split()
        for dim in (1, -1)
    ),
    lambda x, w: (x.add(w, alpha=2), x.sub(w, alpha=3), 2 - x, 2 / (x * x + 1), x / (w * w + 1)),
    lambda x, w: (x.addcmul(x, w, value=2), x.addcdiv(x, w * w + 1), x.lerp(w, 0.3)),
    lambda x, w: (x.detach() // 0.7, x % 0.7, x.fmod(0.7), x.div(0.7, rounding_mode="trunc")),
    lambda x, w: (x**3, (x * x + 1) ** -1.5, 2**x, (x * x + 0.5) ** w, x.xlogy(w * w + 1)),
    lambda x, w: (x.clamp(-1, 0.5), x.clamp(min=w), x.clamp_min(0.1), x.clamp_max(0.1)),
    lambda x, w: (F.gelu(x, approximate="tanh"), F.softplus(x, 2, 3), F.threshold(x, 0.1, 2)),
    lambda x, w: ((x > 0) & (w > 0), (x > 0) | (x < w), (x > 0) ^ (w > 0), ~(x > 0)),
    lambda x, w: (x.logical_and(x > w), (x > 1).logical_or(x < w), x.relu().logical_not()),
    lambda x, w: ((x > 0).logical_xor(w > 0), (x > 0) + (x > w), (x > 0) * (x > w)),
    lambda x, w: (torch.where(x > 0, x, w), x.masked_fill(w > 0, 3), torch.where(x > w, 1.0, x)),
    lambda x, w: ((y := x.detach().log()).isnan(), y.nan_to_num(2.0), y.isfinite()),
    lambda x, w: ((y := x.detach() / (x > 0)).isinf(), y.isneginf(), (-y).isposinf()),
    lambda x, w: ((3 * x).long(), x.relu().bool(), x.double().exp(), (3 * x).int() // 2),
    lambda x, w: ((x > 1).any(-1), (x > -1).all(1), x.relu().count_nonzero(-1)),
    lambda x, w: (x.sum((1, 2)), x.mean((-1, -2), keepdim=True), x.var(1, unbiased=False)),
    lambda x, w: (x.norm(dim=-1), x.norm(1, 1), x.norm(3, 2), x.norm(math.inf, (1, 2))),
    lambda x, w: (F.cosine_similarity(x, w, dim=-1), F.pairwise_distance(x, w)),
    lambda x, w: (torch.cdist(x, w[None]), torch.cdist(x, w[None], p=1)),
    lambda x, w: torch.cdist(x, w[None], compute_mode="use_mm_for_euclid_dist"),
    lambda x, w: (*(x * w).topk(2), *x.topk(3, 1, largest=False), *x.sort(descending=True)),
    lambda x, w: x * w.max() + w.min() + w.median() + w.prod() + w.std() + w.norm(),
    lambda x, w: (x @ w.T, w @ x.mT, x.mT @ x, x @ x.mT, x @ w[0], x[:, 0] @ (w.T @ w)),
    lambda x, w: (torch.addmv(x[:, 0, 0], x[:, 1], w[0]), x * w[0].dot(w[1])),
    lambda x, w: (torch.addmm(w[0, :4], x[:, 0], w.T, beta=2), torch.baddbmm(w[:, :4], x, x.mT)),
    lambda x, w: (torch.einsum("bij,bkj,kl->bil", x, x, w), torch.tensordot(x, w, ([1], [0]))),
    lambda x, w: F.scaled_dot_product_attention(x, x * w, x + w, is_causal=True),
    masked_attention,
    lambda x, w: x.masked_fill(torch.eye(4, 6).bool(), -math.inf).softmax(-1) * w,
    lambda x, w: (x[:, [2, 0, 2]], x[:, [0, 1], [3, 5]], x[..., torch.arange(6) % 2 == 0]),
    lambda x, w: (x[rows(x), x[..., 0].argmax(1)], w[index(x[:, 0], 4)]),
    lambda x, w: (
        x.gather(2, index(x, 6)),
        x.gather(1, torch.tensor([[[3, 0]]]).expand(len(x), 1, 2)),
    ),
    lambda x, w: (
        x.index_select(1, torch.tensor([3, 3, 0])),
        w.index_select(0, index(x[:, 0, 0], 4)),
    ),
    lambda x, w: (
        x.scatter(2, x.argsort(2)[..., :3], (x * w)[..., :3]),
        x.scatter(1, index(x[:, :1], 4), 2.0),
    ),
    lambda x, w: x.scatter_add(2, index(x, 6), x * w),
    lambda x, w: tuple(x.scatter_reduce(1, index(x, 4), x * w, how) for how in ("mean", "amax")),
    lambda x, w: x.index_add(1, torch.tensor([0, 0, 2, 3]), x * w),
    lambda x, w: (written(x, x > w, 0.5), written(x, (slice(None), [0, 2]), w[:2])),
    lambda x, w: written(x, (rows(x), x[..., 0].argmax(1)), w[0]),
    lambda x, w: (F.one_hot(index(x, 3), 3), torch.bucketize(x, torch.tensor([-1.0, 0.0, 2.0]))),
    lambda x, w: F.embedding(index(x, 4), w, padding_idx=1),
    lambda x, w: (torch.cat([x, w.expand_as(x), x.exp()], 1), torch.stack([x, x * w], 2)),
    lambda x, w: (x.flip(1), x.roll(2, -1), x.repeat(1, 2, 1), x.tril(), x.triu(1), x.diag_embed()),
    lambda x, w: (
        *x.chunk(2, -1),
        *x.unbind(1),
        x.permute(0, 2, 1),
        x[:, ::2, 1::3],
        x.unfold(2, 3, 2),
    ),
    lambda x, w: (
        x.repeat_interleave(2, 1),
        x.diagonal(0, 1, 2),
        x.diff(),
        F.pad(x, (1, -2), value=3),
    ),
    lambda x, w: (torch.zeros_like(x) + w, x.new_ones(len(x), 2), torch.arange(6) * x),
    lambda x, w: x.detach() * w + (x.round() - x).detach() + x * w.data,
    lambda x, w: (F.layer_norm(x, (4, 6), w, w, 1e-3), F.rms_norm(x, (6,), w[0])),
    lambda x, w: (x.cummax(1)[0], x.cummin(2)[0], x.logcumsumexp(2), *x.kthvalue(2)),
    lambda x, w: (
        x.fmax(w),
        x.fmin(w),
        (y := (x * w).exp()).lgamma(),
        y.digamma(),
        (y + 1.1).acosh(),
    ),
    lambda x, w: torch.searchsorted(x.detach().sort().values, (x * w).detach()),
    lambda x, w: x.index_copy(1, torch.tensor([3, 1]), (x * w)[:, :2]),
    lambda x, w: torch.distributions.Normal(x, w.exp()).log_prob(2 * x),
    lambda x, w: F.huber_loss(x, w.expand_as(x), reduction="none", delta=0.7),
    lambda x, w: F.smooth_l1_loss(x, w.expand_as(x), reduction="none", beta=2),
    # These have no entry, and PyTorch decomposes them.
    lambda x, w: (torch.linalg.cross(x[..., :3], x[..., 3:].detach()), x.deg2rad(), x.nansum(1)),
    lambda x, w: (x.rot90(1, (1, 2)), x.index_fill(1, torch.tensor([0]), 2), x * w[:, :4].trace()),
    lambda x, w: F.mse_loss(x, w.expand_as(x), reduction="none"),
    without_gradient,
    in_place,
]

LINE, IMAGE, VOLUME = (4, 10), (4, 6, 8), (2, 4, 4, 6)
LAYERS = [
    (LINE, lambda: nn.Linear(10, 3)),
    (LINE, lambda: nn.PReLU(4)),
    (LINE, lambda: Of(nn.Bilinear(10, 10, 3), lambda layer, x: layer(x[:, 0], x[:, 1]))),
    (LINE, lambda: nn.Conv1d(4, 3, 3, stride=2, padding=2, dilation=2)),
    (LINE, lambda: nn.Conv1d(4, 3, 4, padding="same", padding_mode="circular")),
    (LINE, lambda: nn.ConvTranspose1d(4, 2, 3, stride=2, groups=2)),
    (IMAGE, lambda: nn.Conv2d(4, 3, 3, padding=1)),
    (IMAGE, lambda: nn.Conv2d(4, 3, (2, 3), stride=(1, 2), bias=False)),
    (IMAGE, lambda: nn.Conv2d(4, 6, 3, groups=2, dilation=2, padding=1, padding_mode="reflect")),
    (IMAGE, lambda: nn.Conv2d(4, 4, 3, groups=4)),
    (IMAGE, lambda: nn.ConvTranspose2d(4, 3, 3, stride=2, padding=1, output_padding=1)),
    (VOLUME, lambda: nn.Conv3d(2, 3, 2)),
    (LINE, lambda: nn.MaxPool1d(3, 2, 1)),
    (IMAGE, lambda: nn.MaxPool2d(3, 2, 1)),
    (IMAGE, lambda: nn.MaxPool2d((2, 3), ceil_mode=True)),
    (VOLUME, lambda: nn.MaxPool3d(2)),
    (LINE, lambda: nn.AvgPool1d(3, 2, 1)),
    (IMAGE, lambda: nn.AvgPool2d(3, 2, 1, count_include_pad=False)),
    (IMAGE, lambda: nn.AvgPool2d(2, divisor_override=3)),
    (VOLUME, lambda: nn.AvgPool3d(2)),
    (IMAGE, lambda: nn.LPPool2d(2, 2)),
    (LINE, lambda: nn.AdaptiveMaxPool1d(3)),
    (IMAGE, lambda: nn.AdaptiveAvgPool2d((4, 3))),
    (VOLUME, lambda: nn.AdaptiveAvgPool3d(3)),
    (VOLUME, lambda: nn.AdaptiveMaxPool3d(3)),
    *(
        (shape, lambda mode=mode: nn.Upsample(scale_factor=1.5, mode=mode))
        for shape, modes in (
            (LINE, "nearest nearest-exact linear"),
            (IMAGE, "nearest nearest-exact bilinear bicubic"),
            (VOLUME, "nearest trilinear"),
        )
        for mode in modes.split()
    ),
    (
        IMAGE,
        lambda: Of(None, lambda _, x: F.interpolate(x, (3, 5), mode="bilinear", antialias=True)),
    ),
    *(
        (shape, lambda name=f"{kind}Pad{rank}d": getattr(nn, name)(1))
        for rank, shape in enumerate((LINE, IMAGE, VOLUME), 1)
        for kind in ("Reflection", "Replication", "Zero")
    ),
    (IMAGE, lambda: nn.Unfold(3, padding=1)),
    (IMAGE, lambda: nn.Sequential(nn.PixelShuffle(2), nn.PixelUnshuffle(4), nn.ChannelShuffle(2))),
    (IMAGE, lambda: nn.LayerNorm(8)),
    (IMAGE, lambda: nn.GroupNorm(2, 4)),
    (IMAGE, lambda: nn.InstanceNorm2d(4, affine=True)),
    (IMAGE, lambda: nn.LocalResponseNorm(2)),
    (IMAGE, lambda: frozen(nn.BatchNorm2d(4))),
    (LINE, lambda: parametrizations.weight_norm(nn.Linear(10, 3))),
    (LINE, lambda: parametrizations.spectral_norm(nn.Linear(10, 3)).eval()),
    (LINE, lambda: nn.Sequential(nn.Dropout(0.5).eval(), nn.Dropout(0.0))),
    (LINE, lambda: Of(nn.LSTM(10, 5, 2, batch_first=True, bidirectional=True))),
    (LINE, lambda: Of(nn.GRU(10, 5), lambda layer, x: layer(x.transpose(0, 1))[1][0])),
    (LINE, lambda: Of(nn.RNN(10, 5, batch_first=True))),
    (LINE, lambda: Of(nn.LSTMCell(10, 5), lambda layer, x: layer(x[:, 1], layer(x[:, 0])))),
    (LINE, lambda: Of(nn.GRUCell(10, 5), lambda layer, x: layer(x[:, 0]))),
    (LINE, lambda: Of(nn.MultiheadAttention(10, 2, batch_first=True), lambda f, x: f(x, x, x))),
    (LINE, lambda: nn.TransformerEncoderLayer(10, 2, 8, batch_first=True, norm_first=True).eval()),
    (
        LINE,
        lambda: Of(
            nn.TransformerDecoderLayer(10, 2, 8, 0.0, batch_first=True), lambda f, x: f(x, x)
        ),
    ),
]
CASES = [((4, 6), lambda formula=formula: formula) for formula in FORMULAS] + LAYERS


def case_name(number):
    written = FORMULAS[number] if number < len(FORMULAS) else CASES[number][1]
    return "-".join(
        map(str, [f"line{inspect.getsourcelines(written)[1]}", *(written.__defaults__ or ())])
    )


@pytest.mark.parametrize(("shape", "make"), CASES, ids=map(case_name, range(len(CASES))))
def test_values_and_gradients_are_pytorchs(shape, make):
    torch.manual_seed(0)
    assert_as_in_pytorch(make(), shape)


def test_the_cases_reach_every_entry(monkeypatch):
    reached = set()
    for name, entry in ENTRIES.items():

        def noting(*arguments, name=name, translate=entry.translate, **keywords):
            reached.add(name)
            return translate(*arguments, **keywords)

        monkeypatch.setitem(ENTRIES, name, entry._replace(translate=noting))
    for shape, make in CASES:
        translated(make(), shape)
    assert not ENTRIES.keys() - reached


def random_step(draw, shape):
    """A layer for `[batch, *shape]`, where the shape has two axes."""
    length, width = shape
    dim, size = draw.choice([1, 2]), draw.randint(2, 7)
    order = torch.randperm(shape[dim - 1])
    functions = [
        torch.tanh,
        torch.sin,
        F.gelu,
        F.softplus,
        lambda x: x.mT,
        lambda x: x.reshape(-1, width, length),
        lambda x: x.softmax(dim) * 3,
        lambda x: x - x.mean(dim, keepdim=True) * 0.5,
        lambda x: x * x.amax(dim, keepdim=True).sigmoid(),
        lambda x: x.cumsum(dim) / 2,
        lambda x: x.flip(dim) + x.detach() * 0.5,
        lambda x: x.index_select(dim, order),
        lambda x: torch.cat([x.cos(), x.narrow(dim, 1, 1)], dim),
        lambda x: F.pad(x, (1, 0, 0, 1)),
        lambda x: (x @ x.mT / width).softmax(-1) @ x,
        lambda x: torch.where(torch.ones(shape).tril().bool(), x, x.sigmoid()),
    ]
    layers = [
        lambda: nn.Linear(width, size),
        lambda: nn.Conv1d(length, size, 3, padding=2, dilation=draw.randint(1, 2)),
        lambda: nn.LayerNorm(shape),
        lambda: nn.AdaptiveAvgPool1d(size),
        lambda: Of(nn.GRU(width, size, batch_first=True)),
        lambda: Of(nn.Linear(width, width), lambda layer, x: x + layer(layer(x).tanh())),
    ]
    function = draw.choice(functions)
    return draw.choice(layers)() if draw.random() < 0.4 else Of(None, lambda _, x: function(x))


@pytest.mark.parametrize("seed", range(60))
def test_a_random_module_is_pytorchs(seed):
    draw, module = random.Random(seed), nn.Sequential()
    torch.manual_seed(seed)
    shape = draw.randint(2, 6), draw.randint(2, 6)
    for _ in range(draw.randint(3, 9)):
        module.append(random_step(draw, module(torch.zeros(1, *shape)).shape[1:]))
    assert_as_in_pytorch(module, shape)
