import json

import pytest

from mlbcli.annotations.read import read_annotations
from mlbcli.core.errors import MlbError

URL = "https://www.youtube.com/watch?v="
PITCH = {
    "url": URL + "abcdefghijk",
    "start": 10,
    "end": 17,
    "subset": "training",
    "labels": ["ball"],
}
STRETCH = {"url": URL + "abcdefghijk", "start": 100, "end": 200, "subset": "testing"}


def read(tmp_path, content):
    path = tmp_path / "clips.json"
    path.write_text(content if isinstance(content, str) else json.dumps({"A": content}))
    return read_annotations([path], lambda name, location: name)


def test_event_times_move_to_the_videos_timeline(tmp_path):
    annotations = read(tmp_path, STRETCH | {"annotations": [{"label": "Hit", "segment": [5, 6.5]}]})
    (event,) = annotations.events
    assert (event.label, event.start_s, event.end_s) == ("hit", 105, 106.5)
    assert annotations.clips["A"].kind == "continuous"


def test_only_the_two_known_games_have_their_times_repaired(tmp_path):
    wrapped = PITCH | {"start": -75184.1, "end": -75177.1}
    clip = read(tmp_path, wrapped | {"url": URL + "69IR_xSLCqY"}).clips["A"]
    assert (clip.start_s, clip.flags) == (pytest.approx(11215.9), ("wrapped-time",))
    with pytest.raises(MlbError, match="start is negative"):
        read(tmp_path, wrapped)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PITCH | {"labels": ["strik"]}, 'entry "A": the label "strik" .* Did you mean "strike"'),
        (PITCH | {"labels": "ball"}, '"labels" is "ball"; expected a list'),
        (PITCH | {"type": "eephus"}, 'the type "eephus" is not one of'),
        (PITCH | {"start": float("nan")}, "both must be numbers"),
        (PITCH | {"start": True}, '"start" is true; expected a number'),
        (PITCH | {"end": 3}, "is not after the start"),
        (STRETCH, '"labels" is missing'),
        (
            STRETCH | {"annotations": [{"label": "hit", "segment": [105, 106]}]},
            "from the start of its clip",
        ),
        ({"ytid": "abcdefghijk", "interval": [1]}, r"must be \[start, end\]"),
        (7, '"url" is missing'),
        ('{"A": {}, "A": {}}', 'the key "A" is repeated'),
        (json.dumps({"A": PITCH, "B": PITCH | {"subset": None}}), '"B": "subset" is missing'),
        ('{"A": ', "not valid JSON"),
        ("[]", "must hold one JSON object"),
    ],
)
def test_bad_entries_are_named(tmp_path, content, message):
    with pytest.raises(MlbError, match=rf"clips\.json.*{message}"):
        read(tmp_path, content)
