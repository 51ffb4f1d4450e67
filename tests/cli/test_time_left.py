from types import SimpleNamespace

import numpy as np
import pytest

from mlbcli.cli import console
from mlbcli.cli.time_left import TimeLeft

STEADY = np.linspace(0, 77, 990)


@pytest.mark.parametrize(
    "times_s",
    [
        pytest.param(30 + STEADY, id="compiling first"),
        pytest.param(np.r_[np.arange(10) * 0.1, 30 + STEADY], id="some work, then compiling"),
        pytest.param(np.r_[np.arange(10) * 3, 30 + STEADY], id="a trickle while compiling"),
        pytest.param(np.r_[np.zeros(900), STEADY], id="much is already done"),
        pytest.param(np.arange(1, 21).repeat(8) * 60.0, id="workers that end together"),
    ],
)
def test_an_estimate_is_near_the_truth_or_absent(times_s):
    estimate, shown_s = TimeLeft(), []
    for done, now_s in enumerate(times_s, 1):
        if (left_s := estimate.update(now_s, done, len(times_s))) is not None:
            assert left_s == pytest.approx(times_s[-1] - now_s, abs=0.1 * times_s[-1])
            shown_s.append(now_s)
    assert shown_s[0] < 0.5 * times_s[-1]


def test_a_download_that_starts_over_forgets_its_pace():
    estimate = TimeLeft()
    assert [estimate.update(n, n, 100) for n in range(21)][-1] == 80
    assert estimate.update(21, 1, 100) is None


def test_the_bar_and_the_logged_line_wait_for_the_same_estimate(monkeypatch, capsys):
    clock = SimpleNamespace(now_s=0)
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda: clock.now_s))
    reporter, on_bar = console.ConsoleReporter(), {}
    with reporter.progress("flow", 100, "clips") as advance:
        for clock.now_s in range(31, 71):
            advance(1)
            on_bar[clock.now_s] = reporter.bars.tasks[0].fields["left"]
    assert (on_bar[31], on_bar[62]) == ("", "0:01:08 left")
    assert capsys.readouterr().err == "flow: 1 of 100 clips\nflow: 32 of 100 clips, 0:01:08 left\n"
