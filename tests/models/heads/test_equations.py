"""Each head against its equations, written out in their literal order."""

import math

import pytest
import torch
from torch.nn import functional

from tests.support.heads import CLIP_HEADS, STEP_HEADS

D, C, T = 4, 3, 13
MASK = torch.ones(1, T, dtype=torch.bool)


@pytest.fixture
def v():
    torch.manual_seed(0)
    return torch.randn(T, D)


def shaken(head):
    for parameter in head.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return head.eval().requires_grad_(False)


def check(head, v, expected):
    torch.testing.assert_close(head(v[None], MASK)[0], expected, atol=1e-5, rtol=1e-4)


def normalised(weights):
    return torch.tensor(weights) / sum(weights)


def gaussians(filters, length):
    """Equations 1 and 2."""
    rows, n = [], filters.gaussians
    for centre, stride, log_sigma in zip(*(p.tolist() for p in filters.parameters()), strict=True):
        g, delta, sigma = (
            0.5 * length * (centre + 1),
            length / (n - 1) * stride,
            length * math.exp(log_sigma),
        )
        for i in range(n):
            mu = g + (i - 0.5 * n + 0.5) * delta
            rows.append(
                normalised([math.exp(-((t - mu) ** 2) / (2 * sigma**2)) for t in range(length)])
            )
    return torch.stack(rows)


def super_event_scalars(module, v):
    """Equations 5 and 6, then each class's own weights."""

    def cauchy(x, gamma):
        centre, width = (T - 1) * (math.tanh(x) + 1) / 2, math.exp(1 - 2 * abs(math.tanh(gamma)))
        return normalised(
            [1 / (math.pi * width * (1 + ((t - centre) / width) ** 2)) for t in range(T)]
        )

    pooled = [
        torch.cat([cauchy(module.centre[m, n], module.width[m, n]) @ v for n in range(3)])
        for m in range(2)
    ]
    events = module.attention.softmax(1) @ torch.stack(pooled)
    return (events * module.classify.weight).sum(1)


def zero_padded_windows(v, length=5):
    padded = functional.pad(v, (0, 0, length // 2, length // 2))
    return [padded[t : t + length] for t in range(T)]


def clamped_windows(v, length):
    return [v[[min(max(t + n - length // 2, 0), T - 1) for n in range(length)]] for t in range(T)]


def test_pooling(v):
    for name, pooled in {
        "mean": v.mean(0),
        "max": v.amax(0),
        "pyramid": torch.cat(
            [functional.adaptive_max_pool1d(v.T, n).T for n in (1, 2, 4)]
        ).flatten(),
    }.items():
        head = shaken(CLIP_HEADS[name](D, C))
        check(head, v, head.classify(pooled))


@pytest.mark.parametrize("heads", [CLIP_HEADS, STEP_HEADS])
def test_the_lstm_equals_pytorchs_bidirectional_one(v, heads):
    head, reference = heads["lstm"](D, C), torch.nn.LSTM(D, 512, bidirectional=True)
    backwards = {f"{key}_reverse": value for key, value in head.lstm.backwards.state_dict().items()}
    reference.load_state_dict(head.lstm.forwards.state_dict() | backwards)
    states, (final, _) = reference(v)
    check(head, v, head.classify(states if heads is STEP_HEADS else final.flatten()))


def test_convolutions(v):
    for heads in (CLIP_HEADS, STEP_HEADS):
        head = shaken(heads["conv"](D, C))
        weight, bias = head.convolve.weight, head.convolve.bias
        convolved = torch.stack(
            [(weight * window.T).sum((1, 2)) + bias for window in zero_padded_windows(v)]
        )
        check(head, v, head.classify(convolved if heads is STEP_HEADS else convolved.amax(0)))


def test_sub_events(v):
    head = shaken(CLIP_HEADS["sub-events"](D, C))
    check(head, v, head.classify((gaussians(head.filters, T) @ v).flatten()))


def test_sliding_pools(v):
    for name, length, pool in (
        ("frame", 1, lambda window: window[0]),
        ("mean", 5, lambda window: window.mean(0)),
        ("max", 5, lambda window: window.amax(0)),
        (
            "pyramid",
            8,
            lambda window: torch.cat([p.amax(0) for n in (2, 4, 8) for p in window.chunk(n)]),
        ),
    ):
        head = shaken(STEP_HEADS[name](D, C))
        check(
            head,
            v,
            head.classify(torch.stack([pool(window) for window in clamped_windows(v, length)])),
        )


def test_sub_and_super_events(v):
    head = shaken(STEP_HEADS["sub-super"](D, C))
    filters = gaussians(head.local.filters, 5)
    local = head.local.classify(
        torch.stack([(filters @ window).flatten() for window in zero_padded_windows(v)])
    )
    check(head.local, v, local)
    check(head, v, local + super_event_scalars(head.super_events, v))


def test_temporal_gaussian_mixtures(v):
    head, channels = shaken(STEP_HEADS["tgm-super"](D, C)), [v]
    for layer in head.layers:
        centres, sigmas = (2 * (layer.centre.tanh() + 1)).tolist(), layer.log_sigma.exp().tolist()
        bumps = torch.stack(
            [
                normalised([math.exp(-((t - c) ** 2) / (2 * s**2)) for t in range(5)])
                for c, s in zip(centres, sigmas, strict=True)
            ]
        )
        outputs = []
        for out, mixtures in enumerate(layer.mixture):
            filtered = [
                mix.softmax(0) @ bumps @ torch.stack(zero_padded_windows(x))
                for mix, x in zip(mixtures, channels, strict=True)
            ]
            if layer.combine:
                weighted = sum(
                    w * x for w, x in zip(layer.combine.weight[out], filtered, strict=True)
                )
                filtered = [(weighted + layer.combine.bias[out]).relu()]
            outputs += filtered
        channels = outputs
    scalars = super_event_scalars(head.super_events, v).expand(T, C)
    check(head, v, head.classify(torch.cat([torch.stack(channels).amax(0), v, scalars], dim=1)))
