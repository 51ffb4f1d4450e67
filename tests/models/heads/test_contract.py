import pytest
import torch
from safetensors.torch import load, save

from tests.support.heads import CLIP_HEADS, SKELETON_HEADS, STEP_HEADS

WIDTH, CLASSES = 6, 3
EVERY_HEAD = [
    pytest.param(make, heads is STEP_HEADS, id=f"{kind}-{name}")
    for kind, heads in (("clip", CLIP_HEADS), ("step", STEP_HEADS))
    for name, make in heads.items()
]


@pytest.mark.parametrize(("make", "per_step"), EVERY_HEAD)
def test_the_contract(make, per_step):
    torch.manual_seed(0)
    head, lengths = make(WIDTH, CLASSES).eval(), [23, 1, 2, 9]
    mask = torch.arange(25) < torch.tensor(lengths)[:, None]
    features = torch.where(mask[..., None], torch.randn(4, 25, WIDTH), 1e4)

    logits = head(features, mask)
    assert logits.shape == ((4, 25, CLASSES) if per_step else (4, CLASSES))
    for clip, length in enumerate(lengths):
        alone = head(features[clip : clip + 1, :length], mask[clip : clip + 1, :length])[0]
        torch.testing.assert_close(logits[clip, :length] if per_step else logits[clip], alone)

    (logits[mask] if per_step else logits).square().sum().backward()
    for name, parameter in head.named_parameters():
        assert parameter.grad.isfinite().all(), name
        assert parameter.grad.abs().max() > 0, name

    reloaded = make(WIDTH, CLASSES).eval()
    reloaded.load_state_dict(load(save(head.state_dict())))
    assert torch.equal(reloaded(features, mask), logits)


@pytest.mark.parametrize(
    ("make", "arguments", "count"),
    [
        (SKELETON_HEADS["stgcn"], (54, 6), 3_075_882),
        (CLIP_HEADS["mean"], (2048, 8), 16_392),
        (CLIP_HEADS["max"], (2048, 8), 16_392),
        (CLIP_HEADS["pyramid"], (2048, 8), 114_696),
        (CLIP_HEADS["lstm"], (2048, 8), 10_502_152),
        (CLIP_HEADS["conv"], (1024, 8, 30), 31_466_504),
        (CLIP_HEADS["sub-events"], (2048, 6, 3, 1), 36_879),
        (STEP_HEADS["pyramid"], (1024, 8), 14 * 1024 * 8 + 8),
        (STEP_HEADS["tgm"], (1024, 8), 1_055_608),
        (lambda *sizes: STEP_HEADS["tgm"](*sizes).layers, (1024, 8), 2_416),
    ],
)
def test_parameter_counts(make, arguments, count):
    with torch.device("meta"):
        assert sum(parameter.numel() for parameter in make(*arguments).parameters()) == count
