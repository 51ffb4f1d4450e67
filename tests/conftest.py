import os
from functools import cache, partial
from pathlib import Path

import pytest

from tests.support.tube import Tube, install_extractor

# pytest-xdist already runs one test a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["COLUMNS"] = "80"
os.environ["no_proxy"] = "127.0.0.1"
os.environ.pop("MLB_ROOT", None)
install_extractor()


@pytest.fixture(autouse=True)
def _no_default_sources(monkeypatch):
    monkeypatch.setattr("mlbcli.annotations.mlb_youtube.RELEASE_URL", "not-in-tests://")
    monkeypatch.setattr("mlbcli.annotations.retrosheet.MIRROR_URL", "not-in-tests://")
    monkeypatch.setattr("mlbcli.models.backbones.catalogue.I3D_URL", "not-in-tests://")


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """Hugging Face's cache follows the same variable, and stays where it is."""
    shared = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    os.environ.setdefault("HF_HOME", str(shared / "huggingface"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("MLB_TEST_DATA"):
        pytest.skip("MLB_TEST_DATA does not name the real test data")
    return Path(os.environ["MLB_TEST_DATA"]).resolve()


@pytest.fixture
def mlb(tmp_path):
    from tests.support.cli import Mlb

    return Mlb(tmp_path / "work space: é")


@pytest.fixture
def server():
    from tests.support.server import serving

    with serving() as running:
        yield running


@pytest.fixture
def tube(server, monkeypatch):
    monkeypatch.setattr("mlbcli.stages.download.transfer.FIRST_WAIT_S", 0.01)
    return Tube(server)


@pytest.fixture(scope="session")
def indexed(tmp_path_factory):
    """Gives the content of a numbered video that can be fetched in parts, by its variant."""
    from tests.support.videos import indexed_video

    return cache(partial(indexed_video, tmp_path_factory.mktemp("indexed")))


@pytest.fixture(scope="session")
def numbered(tmp_path_factory):
    """Gives the path of a video that shows its own frame numbers, by the name of its variant."""
    from tests.support.videos import VideoShelf

    return VideoShelf(tmp_path_factory.mktemp("videos"))


@pytest.fixture(scope="session")
def i3d_weights(tmp_path_factory):
    import torch

    from tests.support.i3d_weights import kinetics_state

    path = tmp_path_factory.mktemp("i3d") / "rgb.pt"
    torch.save(kinetics_state(), path, _use_new_zipfile_serialization=False)
    return path


@pytest.fixture(scope="session")
def lamps(tmp_path_factory):
    """Shared, so a test that changes it takes a copy."""
    from tests.support.cli import Mlb
    from tests.support.lamps import train_on_lamps

    return train_on_lamps(Mlb(tmp_path_factory.mktemp("lamps") / "work: é"))
