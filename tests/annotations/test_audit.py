import json

import pytest

from mlbcli.annotations.mlb_youtube import VIDEO_IDS


@pytest.mark.parametrize(("video", "is_release"), [("RHlEdXq2DuI", True), ("aaaaaaaaaaa", False)])
def test_the_papers_counts_stand_only_beside_the_releases_videos(mlb, tmp_path, video, is_release):
    clip = {"url": f"https://www.youtube.com/watch?v={video}", "subset": "training"}
    clips = {"a": clip | {"start": 10, "end": 17, "labels": ["ball"]}}
    (path := tmp_path / "mlb-youtube-segmented.json").write_text(json.dumps(clips))
    mlb("index", path)
    assert ("paper" in mlb("audit", "--json").json) == is_release
    assert ("Paper" in mlb("audit").out) == is_release


def test_the_ids_are_the_releases(real_data):
    (path,) = real_data.glob("annotations/*segmented.json")
    assert {clip["url"][-11:] for clip in json.loads(path.read_text()).values()} == VIDEO_IDS
