"""Mirrored and HDR video, against what the ffmpeg program shows."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from mlbcli.video.media.decode import read_video
from mlbcli.video.media.pictures import rgb_pictures
from mlbcli.video.media.verify import verify
from tests.support.videos import decode, draw_numbers, ffmpeg, write_video

EXTRACT = ("extract", "--size", 64, "--no-flow", "--workers", 1)
BT709 = "setparams=colorspace=bt709:color_primaries=bt709:color_trc=bt709:range=tv"


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """Its colours change smoothly both ways, so no two orientations are alike."""
    y, x = np.mgrid[:64, :192]
    picture = np.dstack([20 + x, 30 + 2.5 * y, 180 - x / 2 - y]).astype(np.uint8)
    path = tmp_path_factory.mktemp("pictures") / "plain.mp4"
    return write_video(path, np.stack([picture] * 5), 25, "-vf", BT709, "-crf", 5)


def pictures(path):
    with read_video(path, verify(path).index) as video:
        return np.array(list(rgb_pictures(video, np.arange(5), 64)))


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


def flagged(source, target, *flags):
    ffmpeg(*flags, "-i", source, "-c", "copy", target)
    return target


def as_pq(source, target, primaries="bt2020", nits=203, levels="tv"):
    conversion = f"zscale=t=smpte2084:p={primaries}:m=bt2020nc:npl={nits}:r={levels}"
    ffmpeg("-i", source, "-vf", f"{conversion},format=yuv420p10le", "-crf", 5, target)
    return target


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("flips", [[], ["-display_hflip"], ["-display_vflip"]], ids=str)
def test_every_orientation_is_ffmpegs(plain, tmp_path, degrees, flips):
    video = flagged(plain, tmp_path / "v.mp4", "-display_rotation", degrees, *flips)
    size = (64, 192) if degrees % 180 else (192, 64)
    assert difference(pictures(video), decode(video, *size)) < 1.5
    assert verify(video).corrections == (("mirrored",) if flips else ())


@pytest.mark.parametrize(("primaries", "levels"), [("bt2020", "tv"), ("smpte432", "pc")])
def test_pq_gives_back_its_sdr_original(plain, tmp_path, primaries, levels):
    video = as_pq(plain, tmp_path / "v.mp4", primaries, levels=levels)
    assert difference(pictures(video), decode(plain)) < 3 < difference(decode(video), decode(plain))


def test_hlg_gives_back_its_sdr_original(plain, tmp_path):
    # Unlike zscale, this filter applies HLG's gamma to the luminance, as BT.2100 does.
    hlg = "scale=out_transfer=arib-std-b67:out_primaries=bt2020:out_color_matrix=bt2020nc"
    ffmpeg("-i", plain, "-vf", f"{hlg},format=yuv420p10le", "-crf", 5, video := tmp_path / "v.mov")
    assert difference(pictures(video), decode(plain)) < 3 < difference(decode(video), decode(plain))


def test_highlights_roll_off_as_in_ffmpegs_mobius_curve(plain, tmp_path):
    video = as_pq(plain, tmp_path / "v.mp4", nits=1000)
    curve = "zscale=t=linear:npl=203,format=gbrpf32le,zscale=p=bt709,"
    curve += "tonemap=mobius:param=0.6:peak=1000:desat=0,zscale=t=bt709:m=bt709,format=yuv420p"
    ffmpeg("-i", video, "-vf", curve, "-crf", 0, reference := tmp_path / "reference.mp4")
    assert difference(pictures(video), decode(reference)) < 2


def test_stored_frames_and_cuts_are_upright_and_tone_mapped(mlb, plain, tmp_path):
    flags = "-display_rotation", 90, "-display_hflip"
    mlb.adopt(flagged(as_pq(plain, tmp_path / "hdr.mp4"), tmp_path / "v.mov", *flags), a=(0, 0.2))
    mlb(*EXTRACT)
    mlb("cut", "--reencode", "--workers", 1)
    wanted = decode(flagged(plain, tmp_path / "wanted.mp4", *flags), 64, 192)
    assert difference(mlb.workspace.frames("a"), wanted) < 5
    assert difference(decode(mlb.root / mlb.manifest("cuts").path[0], 64, 192), wanted) < 5


def test_only_what_an_earlier_version_misread_becomes_stale(mlb, plain, tmp_path, monkeypatch):
    part = write_video(tmp_path / "part.ts", draw_numbers(10), 25).read_bytes()
    (joined := tmp_path / "joined.ts").write_bytes(part * 2)
    mirrored = flagged(plain, tmp_path / "mirrored.mp4", "-display_hflip")
    videos = plain, mirrored, as_pq(plain, tmp_path / "hdr.mp4"), joined
    mlb.index_rows([{"clip_id": v.stem, "video": v, "start": 0, "end": 0.2} for v in videos])
    with monkeypatch.context() as earlier:
        earlier.setattr("mlbcli.video.media.pictures._mirror", lambda frame: None)
        earlier.setattr("mlbcli.video.media.pictures.is_hdr", lambda frame: False)
        earlier.setattr("mlbcli.video.media.frame_index._Packets._is_past", lambda *_: False)
        mlb("download")
        mlb(*EXTRACT)
    manifest = mlb.root / "manifests" / "videos.parquet"
    pq.write_table(pq.read_table(manifest).drop_columns("corrections"), manifest)
    assert mlb.stage("extract") == (1, 0, 3, 0)
    assert "start again" in mlb("download", status=1).err
    assert mlb.stage("extract") == (1, 0, 3, 0)
    assert "2 clips done, 1 already done, 1 failed" in mlb(*EXTRACT, status=1).err
    assert difference(mlb.workspace.frames("mirrored"), decode(mirrored)) < 3
    mlb("download", "--force", status=1)
    assert mlb.stage("extract") == (3, 0, 1, 0)
