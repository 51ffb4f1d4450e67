import pytest
import torch

from mlbcli.core.errors import MlbError
from mlbcli.models.heads.catalogue import HEADS
from mlbcli.models.tasks import TASKS
from mlbcli.models.training.blueprint import Blueprint

USUAL = {"lstm": 512, "conv": 54, "committee": 64, "tgm": 512, "tgm-super": 512, "stgcn": 64}
SIZED = [
    (head, task, HEADS[head].takes_skeletons)
    for head in USUAL
    for task in ("type", "detect")
    if HEADS[head].maker(TASKS[task].per_step)
]


def shapes(head, task, is_pose, hidden):
    model = Blueprint(TASKS[task], head, 54, 3, is_pose, hidden).build()
    return {name: each.shape for name, each in model.named_parameters()}


def test_which_heads_have_a_hidden_size():
    assert {name for name, spec in HEADS.items() if spec.takes_hidden} == {*USUAL, "heatmap-lstm"}
    with pytest.raises(MlbError, match="max head has no hidden size"):
        shapes("max", "type", False, 8)


@pytest.mark.parametrize(("head", "task", "is_pose"), [*SIZED, ("committee", "type", True)])
def test_hidden_replaces_the_usual_size_everywhere(head, task, is_pose):
    assert shapes(head, task, is_pose, None) == shapes(head, task, is_pose, USUAL[head])
    small = Blueprint(TASKS[task], head, 54, 3, is_pose, 6).build().eval()
    sizes = {size for each in small.parameters() for size in each.shape}
    assert 6 in sizes
    assert not sizes & {64, 128, 256, 512}
    assert small(torch.rand(2, 9, 54), torch.ones(2, 9, dtype=torch.bool)).shape[-1] == 3


def test_heatmaps_pass_it_to_their_lstm():
    with torch.device("meta"):
        assert shapes("heatmap-lstm", "type", True, 6)["head.pool.classify.weight"] == (3, 12)
