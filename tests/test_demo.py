import pytest

from tests.support.planted import small_release


def check_demo(mlb, printed):
    assert printed.startswith("SYNTHETIC activity: sub-events on timm/resnet18.a1_in1k")
    for run in mlb("eval", "--json").json:
        assert run["synthetic"]
        assert run["metrics"]["map"] > 0.8 > 0.3 > run["baseline"]["map"]
    assert set(mlb.manifest("clips").kind) == {"segmented", "negative", "continuous"}
    assert mlb.manifest("videos").format_id.notna().all()
    assert "Extracting" not in mlb("demo").err


def test_one_game_of_the_demo_scores_well_above_chance(mlb, monkeypatch):
    monkeypatch.setattr("mlbcli.demo.run.GAMES", 1)
    check_demo(mlb, mlb("demo").out)


@pytest.mark.slow
def test_the_whole_demo(mlb):
    check_demo(mlb, mlb.installed("demo").out)


def test_the_demo_keeps_out_of_a_real_workspace(mlb, tmp_path):
    mlb("index", small_release(tmp_path / "release"))
    assert "holds real clips" in mlb("demo", status=2).err
