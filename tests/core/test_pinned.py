"""A newer revision on the hub must not change a study's outputs."""

from pathlib import Path

import pytest

from mlbcli.core.names import PoseModel, Stream
from mlbcli.core.options import Posing
from mlbcli.models.backbones import catalogue
from mlbcli.store.features import pose_set
from mlbcli.video.pose import VITPOSE_REPOSITORY
from mlbcli.video.pose.models import revision_of


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Makes a commit the newest of a repository, in a hub cache of the test's own."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))

    def commit(repository, revision):
        folder = tmp_path / f"models--{repository.replace('/', '--')}"
        for name, text in (
            ("refs/main", revision),
            (f"snapshots/{revision}/model.safetensors", revision),
        ):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    return commit


def test_a_named_backbone_keeps_its_pinned_revision(publish):
    pinned = "393d84cc85c467d8fbc0dc81a65c04e87a32572c"
    for revision in (pinned, "b" * 40):
        publish("timm/inception_v3.tv_in1k", revision)
    found = catalogue.find_weights("inception-v3", Stream.RGB, None, Path())
    assert found.path.read_text() == pinned


def test_each_revision_of_vitpose_makes_a_set_of_its_own(publish):
    sets = []
    for revision in ("a" * 40, "b" * 40):
        publish(VITPOSE_REPOSITORY, revision)
        sets.append(pose_set(Posing(PoseModel.VITPOSE, 25, revision_of(PoseModel.VITPOSE))))
    assert sets[0].fingerprint != sets[1].fingerprint
    assert sets[0].method.revision == "a" * 40
