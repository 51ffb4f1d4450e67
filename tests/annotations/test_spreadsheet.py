import csv
import io
import random

import pytest

from mlbcli.annotations.read import annotation_files, read_annotations
from mlbcli.core.errors import MlbError

ODD_CHARACTERS = "\"',;| é=/"
CLEAN = """clip_id,video,start,end,subset,labels,type,speed
a,https://www.youtube.com/watch?v=abcdefghijk,3723.5,3730.5,training,swing;in play,knucklecurve,81.5
b,https://www.youtube.com/watch?v=abcdefghijk,10,17,testing,ball,,
"""


def read(tmp_path, content):
    path = tmp_path / "clips.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_annotations(annotation_files([path]), lambda name, location: name)


def test_a_clean_file(tmp_path):
    annotations = read(tmp_path, CLEAN)
    first, second = annotations.clips.values()
    assert (first.video_id, first.start_s, first.end_s, first.subset) == (
        "abcdefghijk",
        3723.5,
        3730.5,
        "training",
    )
    assert (first.labels, first.pitch_type, first.speed_mph) == (
        ("swing", "in play"),
        "knucklecurve",
        81.5,
    )
    assert (second.pitch_type, second.speed_mph) == (None, None)


SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "semicolons and decimal commas": CLEAN.replace(";", "|").replace(",", ";").replace(".5", ",5"),
    "tabs": CLEAN.replace(",", "\t"),
    "letter case": CLEAN.replace("clip_id,video,start", "Clip ID,VIDEO, Start ").replace(
        "in play", "In_Play"
    ),
    "title and empty rows": "My clips, 2024\n\n" + CLEAN.replace("\nb,", "\n,,,,,,,\n\nb,"),
    "clock times": CLEAN.replace("3723.5", "1:02:03.5").replace(",10,", ",0:10,"),
    "thousands": CLEAN.replace("3723.5", '"3,723.5"'),
    "short links": CLEAN.replace("www.youtube.com/watch?v=", "youtu.be/"),
    "links with a time": CLEAN.replace("abcdefghijk", "abcdefghijk&t=62s"),
    "spelt-out type": CLEAN.replace("knucklecurve", "Knuckle Curve"),
    "quoted list": CLEAN.replace("swing;in play", '"swing, in play"'),
    "pandas list": CLEAN.replace("swing;in play", "\"['swing', 'in play']\""),
    "units and placeholders": CLEAN.replace("81.5", "81.5 mph").replace("ball,,", "ball,N/A,N/A"),
    "short subset names": CLEAN.replace("training", "Train").replace("testing", "TEST"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them_give_the_clean_result(tmp_path, content):
    assert read(tmp_path, content).clips == read(tmp_path, CLEAN).clips


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace(",10,17", ",17,10"), r"row 3: the end \(10 s\) is not after"),
        (CLEAN.replace(",10,", ",NaN,"), 'row 3: the start is "NaN"'),
        (CLEAN.replace(",10,", ",-10,"), "row 3: the start is negative"),
        (CLEAN.replace(",10,", ",,"), 'row 3: "start" is empty'),
        (CLEAN.replace(",10,", ",1:75,"), "row 3: .* expected seconds, M:SS or H:MM:SS"),
        (CLEAN.replace(",17,", ",900000,"), "row 3: .* past the limits"),
        (CLEAN.replace("\nb,", "\na,"), 'row 3: the clip id "a" is already used'),
        (CLEAN.replace("testing", "tset"), 'row 3: the subset is "tset"'),
        (CLEAN.replace("testing", ""), "row 3: the subset is empty"),
        (CLEAN.replace("81.5", "815"), "row 2: the speed is 815"),
        (CLEAN.replace("swing;", "swing,"), "row 2: there are 9 values for 8 columns"),
        (CLEAN.replace("ball", '"ball'), "row 3: .* quotation mark"),
        (CLEAN.replace("end", "stop", 1), "missing: end"),
        (CLEAN.replace("speed", "Start"), 'two columns for "start"'),
        ("video;start;end\nv;1.234;1.240\n", 'row 2: the start "1.234" could be 1234'),
        ("video,start,end\n", "no clips"),
        ("video,start,end\nftp://host/v.mp4,0,1\n", "not an http or https link"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_files_name_the_file_row_and_cause(tmp_path, content, message):
    with pytest.raises(MlbError, match=rf"clips\.csv.*{message}"):
        read(tmp_path, content)


def test_ids_are_made_from_the_video_and_times(tmp_path):
    annotations = read(tmp_path, "video,start,end,notes\nclips/Game 1.mp4,1.5,4,x\n")
    (clip,) = annotations.clips.values()
    assert (clip.clip_id, clip.labels) == ("Game 1_1.500-4.000", None)
    assert annotations.notes == ["clips.csv: ignored the columns notes."]


def test_a_missing_value_is_no_label(tmp_path):
    assert read(tmp_path, CLEAN.replace("ball", "NA")).clips["b"].labels == ()


def test_three_decimals_follow_the_mark_that_other_values_use(tmp_path):
    (clip,) = read(tmp_path, "video;start;end\nv;1,234;2,5\n").clips.values()
    assert (clip.start_s, clip.end_s) == (1.234, 2.5)


@pytest.mark.parametrize("seed", range(20))
def test_any_rows_come_back_from_any_spreadsheets_dialect(tmp_path, seed):
    chance = random.Random(seed)
    delimiter, mark = chance.choice([(",", "."), (";", ","), (";", "."), ("\t", ",")])
    clips = {
        f"{n}{''.join(chance.choices(ODD_CHARACTERS, k=5))}x": (
            start := chance.randrange(10**6) / 100,
            round(start + 7.25, 2),
        )
        for n in range(10)
    }
    writer = csv.writer(
        text := io.StringIO(),
        delimiter=delimiter,
        quoting=chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    )
    writer.writerow(["clip_id", "video", "start", "end"])
    writer.writerows(
        [key, "v", *(str(time).replace(".", mark) for time in times)]
        for key, times in clips.items()
    )
    assert {
        key: (c.start_s, c.end_s) for key, c in read(tmp_path, text.getvalue()).clips.items()
    } == clips
