import re
from pathlib import Path

from tests.support.cli import Mlb
from tests.support.planted import small_release

DOCS = Path(__file__).parents[2] / "docs"
PRINTED = {
    "python": "(125, 72, 128, 3) (124, 72, 128, 2) (42, 512)\n"
    "torch.Size([4, 125, 72, 128, 3]) torch.Size([4, 8])\n(8,)\n(2, 64, 64, 2)\n",
}


def test_one_game_of_the_demo_and_the_manuals_examples_on_it(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("mlbcli.workflows.demo.run.GAMES", 1)
    mlb = Mlb(tmp_path / "mlb-demo")
    printed = mlb("demo")
    assert printed.err.endswith(f"Report: {mlb.root / 'report.html'}\n")
    assert printed.out.startswith("SYNTHETIC activity: sub-events on timm/resnet18.a1_in1k")
    for run in mlb("eval", "--json").json:
        assert run["synthetic"]
        assert run["metrics"]["map"] > 0.8 > 0.3 > run["baseline"]["map"]
    assert set(mlb.manifest("clips").kind) == {"segmented", "negative", "continuous"}
    assert mlb.manifest("videos").format_id.notna().all()
    assert ">Paper<" not in (mlb.root / "report.html").read_text()
    assert "Extracting" not in mlb("demo").err

    monkeypatch.chdir(tmp_path)
    for page in sorted(DOCS.glob("*.md")):
        if page.stem in PRINTED:
            names = {}
            for example in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
                exec(example, names)
            assert capsys.readouterr().out == PRINTED[page.stem]


def test_the_demo_keeps_out_of_a_real_workspace(mlb, tmp_path):
    mlb("index", small_release(tmp_path / "release"))
    assert "holds real clips" in mlb("demo", status=2).err
