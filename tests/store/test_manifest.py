import pytest

from mlbcli import MlbError
from mlbcli.core.records import Frames, Output
from mlbcli.store.files import file_name
from mlbcli.store.layout import Store


def row(clip_id, **fields):
    return Frames(clip_id=clip_id, fps=25.0, size=256, status="done", origin="o", **fields)


def test_journalled_rows_survive_a_kill_in_mid_line(tmp_path):
    store = Store(tmp_path)
    store.frames.write([row("a"), row("b")])
    store.frames.record([row("b", rgb_chunks=("x",)), row("é")])
    with (tmp_path / "manifests" / "frames.journal").open("a") as journal:
        journal.write('\0\0\0\n[{"clip_id": "torn')
    expected = [row("a"), row("b", rgb_chunks=("x",)), row("é")]
    assert list(store.frames.read().values()) == expected
    with store.writing(store.frames):
        store.frames.record([row("next")])
    assert list(store.frames.read().values()) == [*expected, row("next")]
    assert not list(tmp_path.rglob("*.journal"))


def test_a_second_writer_of_one_stage_is_refused(tmp_path):
    store = Store(tmp_path)
    with (
        store.writing(store.features),
        store.writing(store.poses),
        pytest.raises(MlbError, match="Another mlb command is writing poses"),
    ):
        store.writing(store.poses).__enter__()


def test_a_damaged_manifest_is_named(tmp_path):
    store = Store(tmp_path)
    store.frames.write([row("a")])
    store.frames.path.write_bytes(store.frames.path.read_bytes()[:100])
    with pytest.raises(MlbError, match=r"frames\.parquet is damaged"):
        store.frames.read()


def test_a_failed_write_keeps_the_old_file(tmp_path):
    store = Store(tmp_path)

    def write_and_fail():
        with writer.writing("data/file") as draft:
            draft.write_bytes(b"half")
            raise OSError("disk full")

    with store.writing(store.features) as writer:
        writer.write(Output(path="data/file"), b"old")
        with pytest.raises(OSError, match="disk full"):
            write_and_fail()
    assert [(path.name, path.read_bytes()) for path in (tmp_path / "data").iterdir()] == [
        ("file", b"old")
    ]


def test_file_names_are_distinct_single_components():
    ids = ["a/b", "a%2Fb", "a\\b", "..", "%2E.", ".hidden"]
    names = set(map(file_name, ids))
    assert len(names) == len(ids)
    assert not [name for name in names if "/" in name or name.startswith(".")]
