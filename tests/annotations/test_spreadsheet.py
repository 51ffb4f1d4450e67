import csv
import io
import random
from datetime import date, time

import openpyxl
import pytest

from mlbcli.annotations.read import annotation_files, read_annotations
from mlbcli.core.errors import MlbError
from mlbcli.core.names import SpeedUnit, TimeForm
from mlbcli.core.options import TableOptions

ODD_CHARACTERS = "\"',;| é=/"
CLEAN = """clip_id,video,start,end,subset,labels,type,speed
a,https://www.youtube.com/watch?v=abcdefghijk,3723.5,3730.5,training,swing;in play,knucklecurve,81.5
b,https://www.youtube.com/watch?v=abcdefghijk,10,17,testing,ball,,
"""


def read(tmp_path, content, **options):
    path = tmp_path / "clips.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_annotations([path], lambda name, location: name, TableOptions(**options))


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
    "times of day": CLEAN.replace("3723.5", "1:02:03.5 AM").replace(",10,", ",12:00:10 AM,"),
    "a row of totals": CLEAN + "Total,,3733.5,3747.5,,,,81.5\n",
    "full-width text": CLEAN.replace("knucklecurve,81", "\uff2b\uff23,\uff18\uff11"),
    "thousands": CLEAN.replace("3723.5", '"3,723.5"'),
    "short links": CLEAN.replace("www.youtube.com/watch?v=", "youtu.be/"),
    "links with a time": CLEAN.replace("abcdefghijk", "abcdefghijk&t=62s"),
    "spelt-out type": CLEAN.replace("knucklecurve", "Knuckle Curve"),
    "quoted list": CLEAN.replace("swing;in play", '"swing, in play"'),
    "pandas list": CLEAN.replace("swing;in play", "\"['swing', 'in play']\""),
    "units and placeholders": CLEAN.replace("81.5", "81.5 mph").replace("ball,,", "ball,N/A,N/A"),
    "short subset names": CLEAN.replace("training", "Train").replace("testing", "TEST"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "other headers": CLEAN.replace("video,start,end", "video_path,start_sec,End (s)").replace(
        "labels,type,speed", "label,pitch_type,Velocity(MPH)"
    ),
    "Statcast's code": CLEAN.replace("knucklecurve", "KC").replace("ball,,", "ball,PO,nan"),
    "km/h in a cell": CLEAN.replace("81.5", "131.16 km/h"),
    "km/h in the header": CLEAN.replace("81.5", "131.16").replace("speed", "Speed (km/h)"),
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
        (CLEAN.replace("end", "length", 1), "missing: end"),
        (CLEAN.replace("speed", "Start"), 'two columns for "start"'),
        ("video;start;end\nv;1.234;1.240\n", 'row 2: the start "1.234" could be 1234'),
        ("video,start,end\n", "no clips"),
        ("video,start,end\nftp://host/v.mp4,0,1\n", "not an http or https link"),
        ("video,start_frame,end_frame\nv,1,90\n", '"start_frame" is not in seconds'),
        ("video,in,out\nv,1,8\nv,9,16\n", 'row 2: with no start and end, this clip is all of "v"'),
        (CLEAN.replace(",10,17", ",,"), "row 3: with no start and end"),
        ("video,date\na,7/1/2025\nb,2025-07-01\n", 'the date "7/1/2025" is unclear'),
        ("type,speed\nFF,95\n", "missing: video.*--clips DIR"),
        (CLEAN.replace("81.5", "153"), "row 2: the speed is 153.*--speed-unit km/h"),
        (CLEAN.replace(",10,17", ",01:02:00,01:09:00"), "row 3: .*7 minutes.*--times minutes"),
        ("video,start,end\nv,0.000717593,0.000798611\n", "fractions of a day.*--times days"),
        ("video,start,end\nv,0.043055556,0.047916667\n", "fractions of a day.*--times minutes"),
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


@pytest.mark.parametrize(
    ("cells", "form", "times"),
    [
        ("01:02:00,01:09:00", TimeForm.MINUTES, (62, 69)),
        ("01:02:00,01:09:00", TimeForm.AS_TYPED, (3720, 4140)),
        ("1:02:03,1:02:10", TimeForm.MINUTES, (3723, 3730)),
        ("0.000717593,0.000798611", TimeForm.DAYS, (62, 69)),
        ("0.043055556,0.047916667", TimeForm.MINUTES, (62, 69)),
    ],
)
def test_an_option_settles_ambiguous_times(tmp_path, cells, form, times):
    (clip,) = read(tmp_path, f"video,start,end\nv,{cells}\n", times=form).clips.values()
    assert (clip.start_s, clip.end_s) == times


def test_a_clip_on_the_minute_among_long_ones_is_as_typed(tmp_path):
    clips = read(tmp_path, "video,start,end\nv,0:01:00,0:03:00\nv,0:04:10,0:05:55\n").clips
    assert [clip.length_s for clip in clips.values()] == [120, 105]


def test_an_option_gives_the_unit_of_bare_speeds(tmp_path):
    text = "video,speed\na,153\nb,95 mph\n"
    clips = read(tmp_path, text, speed_unit=SpeedUnit.KMH).clips.values()
    assert [clip.speed_mph for clip in clips] == [95.07, 95]


def test_types_have_one_name_and_throws_that_are_no_pitch_have_none(tmp_path):
    types = {"FF": "fastball", "4-Seam Fastball": "fastball", "fa": "fastball", "FT": "sinker"}
    types |= {"Split-Finger": "splitter", "CS": "curveball", "Gyro Ball": "gyro ball"}
    types |= dict.fromkeys(("nan", "?", "PO", "IN", "AB", "UN", "Pitch Out", "--"))
    text = "video,type\n" + "".join(f"v{n},{name}\n" for n, name in enumerate(types))
    assert [c.pitch_type for c in read(tmp_path, text).clips.values()] == list(types.values())


def test_windows_1252_keeps_its_accents(tmp_path):
    text = "video;pitcher;batter\na;José Berríos;Iván Peña\nb;Martín Pérez;Eugenio Suárez\n"
    clip = read(tmp_path, text.encode("cp1252")).clips["a"]
    assert (clip.pitcher, clip.batter) == ("José Berríos", "Iván Peña")


def test_a_workbook_with_typed_cells_and_a_sheet_of_notes(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the video"])
    sheet = book.create_sheet("Pitches")
    sheet.append(["My pitches"])
    sheet.append(["filename", "start", "end", "speed", "date", "pitcher"])
    sheet.append(["a.mp4", time(0, 1, 2, 500_000), 69.125, 95, date(2025, 7, 1), 607192])
    book.save(path := tmp_path / "clips.xlsx")
    (clip,) = read_annotations(annotation_files([path]), lambda name, _: name).clips.values()
    found = clip.start_s, clip.end_s, clip.speed_mph, clip.game, clip.pitcher
    assert found == (62.5, 69.125, 95, "2025-07-01", "607192")
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(MlbError, match='sheets "Pitches" and "Pitches Copy"'):
        read_annotations([path], lambda name, _: name)


@pytest.mark.parametrize(
    ("dates", "games"),
    [
        (["7/1/2025", "5/26/2025"], ["2025-07-01", "2025-05-26"]),
        (["01.07.2025", "26.05.2025"], ["2025-07-01", "2025-05-26"]),
        (["2025-07-01 19:05:00", "2025-07-01 21:40:00"], ["2025-07-01"] * 2),
        (["1/7/2025 19:03", "1/7/2025 7:05:00 PM"], ["1/7/2025"] * 2),
        (["45839.79", "2025-07-01", "1-Jul-25"], ["2025-07-01"] * 3),
    ],
)
def test_the_date_of_a_one_pitch_file_is_its_game(tmp_path, dates, games):
    text = "video,date\n" + "".join(f"v{n},{day}\n" for n, day in enumerate(dates))
    assert [clip.game for clip in read(tmp_path, text).clips.values()] == games


def test_broadcasts_of_one_day_are_games_of_their_own(tmp_path):
    rows = "".join(f"{video},{at},{at + 7},2025-07-01\n" for video in "ab" for at in (0, 20))
    clips = read(tmp_path, "video,start,end,date\n" + rows).clips.values()
    assert [clip.game for clip in clips] == list("aabb")


@pytest.mark.parametrize(
    ("rows", "pitchers", "batters"),
    [
        (["Ace,1,8", "Ace,1,9"], ["Ace", "Ace"], ["8", "9"]),
        (["Slugger,1,8", 'Slugger,"607,192",8'], ["1", "607192"], ["Slugger", "Slugger"]),
        (["Twin,1,8", "Twin,2,9", "Ace,3,8"], ["Twin", "Twin", "Ace"], ["8", "9", "8"]),
        (["Catcher,1,8", "Catcher,2.0,9"], ["1", "2"], ["8", "9"]),
        (["Either,1,8", "Either,1,8"], ["1", "1"], ["8", "8"]),
    ],
)
def test_statcasts_player_name_is_whoever_was_searched_for(tmp_path, rows, pitchers, batters):
    text = "video,player_name,pitcher,batter\n" + "".join(f"v{n},{r}\n" for n, r in enumerate(rows))
    clips = read(tmp_path, text).clips.values()
    assert ([c.pitcher for c in clips], [c.batter for c in clips]) == (pitchers, batters)
