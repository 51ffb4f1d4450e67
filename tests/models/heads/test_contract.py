from functools import partial

import pytest
import torch
from torch import nn

from mlbcli.core.errors import MlbError
from mlbcli.models.heads.contract import check_contract
from tests.support.heads import CLIP_HEADS, SKELETON_HEADS, STEP_HEADS

WIDTH, CLASSES = 6, 3
EVERY_HEAD = [
    pytest.param(make, heads is STEP_HEADS, id=f"{kind}-{name}")
    for kind, heads in (("clip", CLIP_HEADS), ("step", STEP_HEADS))
    for name, make in heads.items()
]


@pytest.mark.parametrize(("make", "per_step"), EVERY_HEAD)
def test_the_contract(make, per_step):
    assert check_contract("built-in", make, WIDTH, CLASSES, per_step) == []


class Steps(nn.Module):
    """Keeps the contract, until `fault` changes its logits."""

    def __init__(self, width, classes, fault):
        super().__init__()
        self.classify, self.fault = nn.Linear(width, classes), fault
        self.unsaved = torch.randn(classes)
        nn.init.zeros_(self.classify.weight)

    def forward(self, features, mask):
        return self.fault(self, self.classify(features * mask[..., None]), features)


def with_spare_layer(width, classes):
    head = Steps(width, classes, lambda head, logits, features: logits)
    head.spare = nn.Linear(1, 1)
    return head


@pytest.mark.parametrize("per_step", [False, True])
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (lambda head, logits, features: logits[..., :2], "must have the shape"),
        (lambda head, logits, features: logits.long(), "tensor of floats"),
        (lambda head, logits, features: logits + head.classify(features[:, -1:]), "padding"),
        (lambda head, logits, features: logits - logits.mean(0), "other clips"),
        (lambda head, logits, features: logits + torch.rand(()), "each time"),
        (lambda head, logits, features: logits / 0, "logits hold NaN"),
        (lambda head, logits, features: logits.detach(), "no gradient flows"),
        (lambda head, logits, features: logits.round(), "every gradient is zero"),
        (lambda head, logits, features: logits + (0 * logits).sqrt(), "gradient of .* is NaN"),
        (lambda head, logits, features: logits + head.unsaved, "saving and loading"),
        (lambda head, logits, features: logits[:, 99], r"IndexError.*test_contract.py, line \d+"),
    ],
)
def test_each_breach_is_named(fault, said, per_step):
    def faulty(*given):
        return fault(*given) if per_step else fault(*given)[:, 0]

    with pytest.raises(MlbError, match=f"mine breaks the head contract: .*({said})"):
        check_contract("mine", partial(Steps, fault=faulty), WIDTH, CLASSES, per_step)


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (with_spare_layer, 'no gradient reaches "spare.weight"'),
        (lambda *sizes: nn.Identity(), "no parameters"),
        (lambda *sizes: nn.LazyLinear(3), "lazy"),
        (lambda *sizes: 3, "must be a torch.nn.Module"),
        (nn.Linear, "failed in eval mode.*TypeError"),
    ],
)
def test_what_is_no_head_is_refused(make, said):
    with pytest.raises(MlbError, match=said):
        check_contract("mine", make, WIDTH, CLASSES, per_step=True)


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
