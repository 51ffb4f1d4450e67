import cv2
import numpy as np
import pytest
import torch

from mlbcli.models.heads import heatmaps, stgcn
from mlbcli.models.heads.kinematics import body_joints, fill_gaps, kinematics
from mlbcli.models.tasks import TASKS
from mlbcli.models.training.blueprint import Blueprint
from mlbcli.video.pose.skeleton import from_pixels
from tests.support.people import pitcher, scene

SKELETONS = torch.from_numpy(from_pixels(scene(20, pitcher())[:, 0], (1280, 720)))
ALL = torch.ones(1, 20, dtype=torch.bool)


@pytest.mark.parametrize("head", ["stgcn", "heatmap-sub-events", "committee", "lstm"])
def test_padding_and_neighbours_change_no_answer(head):
    torch.manual_seed(0)
    model, lengths = Blueprint(TASKS["type"], head, 54, 3, is_pose=True).build().eval(), [20, 1, 7]
    mask = torch.arange(20) < torch.tensor(lengths)[:, None]
    features = torch.where(mask[..., None], SKELETONS.flatten(1), 9.0)
    with torch.no_grad():
        together = model(features, mask)
        for clip, length in enumerate(lengths):
            alone = model(features[clip : clip + 1, :length], ALL[:, :length])[0]
            torch.testing.assert_close(
                together[clip], alone, rtol=1e-3, atol=1e-4 * float(alone.abs().max())
            )
    assert not torch.equal(together[0], together[2])


def test_the_graph_has_the_originals_partitions():
    graph = stgcn.partitions()
    assert (graph > 0).sum((1, 2)).tolist() == [18, 25, 9]
    torch.testing.assert_close(graph.sum((0, 1)), torch.ones(18))
    # The neck sends to a shoulder, which has three neighbours, from nearer the neck.
    assert graph[:, 1, 2].tolist() == [0, 0, 0.25]
    # An elbow and a wrist count as equally far.
    assert graph[:, 3, 4].tolist() == [0, 0.5, 0]


def test_a_block_equals_the_papers_sum_over_partitions():
    torch.manual_seed(0)
    block, values, graph = (
        stgcn.Block(4, 8, 2, False).eval(),
        torch.randn(2, 4, 6, 18),
        stgcn.partitions(),
    )
    torch.nn.init.normal_(block.importance)
    thirds = block.spatial(values).view(2, 3, 8, 6, 18)
    mixed = sum(thirds[:, k] @ (graph[k] * block.importance[k]) for k in range(3))
    wanted = (block.temporal(mixed) + block.residual(values)).relu()
    torch.testing.assert_close(block(values, graph), wanted)


def test_heatmaps_are_blurred_joints_and_limbs():
    skeleton = torch.zeros(1, 18, 3)
    skeleton[0, 3], skeleton[0, 4] = torch.tensor([[20.0, 30, 1], [50, 30, 0.5]])
    maps = heatmaps.draw(skeleton)[0].numpy()
    lit = np.flatnonzero(maps.max(axis=(1, 2)) > 1e-6)
    assert len(maps) == 35
    assert len(lit) == 3
    assert np.unravel_index(maps[3].argmax(), (80, 80)) == (30, 20)
    line = cv2.line(np.ones((80, 80), np.uint8), (20, 30), (50, 30), 0)
    distance = cv2.distanceTransform(line, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    assert maps[lit[2]] == pytest.approx(0.5 * np.exp(-0.5 * (distance / 1.5) ** 2), abs=1e-4)


def test_gaps_are_filled_as_numpy_interpolates():
    seen = np.random.default_rng(0).random((20, 18)) < 0.5
    filled = fill_gaps((SKELETONS * torch.from_numpy(seen)[..., None])[None], ALL)[0]
    for joint, own in enumerate(seen.T):
        wanted = np.interp(range(20), np.flatnonzero(own), SKELETONS[own, joint, 1])
        assert filled[:, joint, 1].numpy() == pytest.approx(wanted, abs=1e-6)


def test_kinematics_ignore_where_the_camera_points_and_its_zoom():
    moved = SKELETONS * torch.tensor([0.6, 0.6, 0.5]) + torch.tensor([0.1, -0.05, 0])
    first, second = (
        kinematics(body_joints(each.flatten(1)[None], ALL)) for each in (SKELETONS, moved)
    )
    torch.testing.assert_close(first, second, atol=1e-3, rtol=0)
    assert first.std(1).max() > 0.1
