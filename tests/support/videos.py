"""Videos that show their own frame numbers, written and read by the ffmpeg program, not by mlb."""

import subprocess
from fractions import Fraction

import av
import imageio_ffmpeg
import numpy as np

WIDTH, HEIGHT, BITS = 192, 64, 12
NTSC = Fraction(60000, 1001)
FRAMES = 720

_H264 = ["-c:v", "libx264", "-preset", "veryfast", "-bf", "3", "-g", "300", "-sc_threshold", "0"]
_VP9 = ["-c:v", "libvpx-vp9", "-deadline", "realtime", "-cpu-used", "8", "-g", "300"]
_FRAGMENTED = ["-movflags", "frag_keyframe+empty_moov+default_base_moof"]
_OPEN_GOP = ["-x264-params", "open-gop=1:keyint=100:min-keyint=100:b-adapt=0"]
CONTAINERS = {
    "plain.mp4": [*_H264, "-movflags", "faststart"],
    "fragmented.mp4": _H264 + _FRAGMENTED,
    "h264.mkv": _H264,
    "vp9.webm": _VP9,
}
OTHER_CONTAINERS = {
    "open-gop.mp4": _H264 + _OPEN_GOP,
    "stream.ts": _H264,
    "av1.mp4": ["-c:v", "libaom-av1", "-usage", "realtime", "-cpu-used", "8", "-g", "300"],
    "vp8.webm": ["-c:v", "libvpx", "-deadline", "realtime", "-b:v", "500k", "-g", "300"],
    "hevc.mp4": ["-c:v", "libx265", "-preset", "ultrafast", "-x265-params", "log-level=none"],
}
VARIANTS = [*CONTAINERS, *(f"variable-{name}" for name in CONTAINERS), *OTHER_CONTAINERS]

AS_YOUTUBE = ("-movflags", "dash+global_sidx+frag_keyframe")
INDEXED_FRAMES = 2400
_DROPPING = [
    "-vf",
    "select='not(eq(mod(n,7),3))*not(between(n,200,211))'",
    "-fps_mode",
    "passthrough",
]
# Each has a fragment for every 60 frames.
INDEXED = {
    "even": [],
    "rounded ticks": ["-video_track_timescale", 90_000],
    "uneven": _DROPPING,
    "uneven in one place": ["-vf", "select='not(between(n,900,919))'", "-fps_mode", "passthrough"],
    "open groups": ["-x264-params", "open-gop=1:keyint=60:min-keyint=60:b-adapt=0"],
    "negative offsets": ["-movflags", "dash+global_sidx+frag_keyframe+negative_cts_offsets"],
    "late start": ["-output_ts_offset", 100],
    "vp9": ["-c:v", "libvpx-vp9", "-deadline", "realtime", "-cpu-used", 8, "-keyint_min", 60],
}


def indexed_video(folder, variant="even"):
    options = [*_H264, "-g", 60, *AS_YOUTUBE, *INDEXED[variant]]
    path = write_video(folder / f"{variant}.mp4", draw_numbers(INDEXED_FRAMES), NTSC, *options)
    return path.read_bytes()


def ffmpeg(*arguments, stdin=None):
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, input=stdin or b"", stdout=subprocess.PIPE, check=True).stdout


def write_video(path, frames, rate, *options):
    _, height, width, _ = frames.shape
    raw = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", rate, "-i", "-"]
    ffmpeg(*raw, "-pix_fmt", "yuv420p", *options, path, stdin=frames.tobytes())
    return path


def lose_packets(path, numbers, as_zeros=False):
    """A copy without these packets, which are counted in file order.

    A transport stream loses their bytes, and with `as_zeros` any file has them half overwritten.
    """
    target, content = path.with_stem(f"{path.stem}-harmed"), bytearray(path.read_bytes())
    with av.open(str(path)) as file:
        places = [(packet.pos, packet.size) for packet in file.demux(video=0)]
    if as_zeros:
        for start, size in (places[number] for number in numbers):
            content[start + size // 2 : start + size] = bytes(size - size // 2)
    elif path.suffix == ".ts":
        del content[places[numbers.start][0] : places[numbers.stop][0]]
    else:
        dropping = f"noise=drop='between(n,{numbers[0]},{numbers[-1]})'"
        ffmpeg("-i", path, "-c", "copy", "-bsf:v", dropping, target)
        return target
    target.write_bytes(content)
    return target


def decode(path, width=WIDTH, height=HEIGHT):
    scale = f"scale={width}:{height}:flags=area+accurate_rnd+full_chroma_int"
    raw = ffmpeg(
        "-i",
        path,
        "-fps_mode",
        "passthrough",
        "-vf",
        scale,
        "-f",
        "rawvideo",
        "-pix_fmt",
        "rgb24",
        "-",
    )
    return np.frombuffer(raw, np.uint8).reshape(-1, height, width, 3)


def draw_numbers(count):
    """Bars that spell each frame's number in binary, above a texture that slides 1 px a frame."""
    bits = (np.arange(count)[:, None] >> np.arange(BITS)) & 1
    frames = np.empty((count, HEIGHT, WIDTH, 3), np.uint8)
    frames[:] = (30 + 190 * bits).repeat(WIDTH // BITS, axis=1)[:, None, :, None]
    x, y = np.arange(WIDTH) - np.arange(count)[:, None, None], np.arange(HEIGHT // 2)[:, None]
    frames[:, HEIGHT // 2 :] = (
        128 + 50 * np.sin(x / 7) * np.cos(y / 4) + 40 * np.sin(x / 17 + y / 9)
    )[..., None]
    return frames


def read_numbers(frames):
    _, height, width, _ = frames.shape
    columns = ((np.arange(BITS) + 0.5) * width / BITS).astype(int)
    return ((frames[:, height // 4, columns, 1] > 128) @ (1 << np.arange(BITS))).tolist()


def shown_numbers(variant):
    """A variable-rate video lacks some frames. Frame n is always shown at n / NTSC."""
    if variant.startswith("variable-"):
        return [n for n in range(FRAMES) if n % 7 != 3 and not 200 <= n < 212]
    return list(range(FRAMES))


def nearest_numbers(variant, start_s, end_s, fps):
    """The frames that a clip's samples must show, worked out in exact fractions."""
    times = (Fraction(k, fps) for k in range(FRAMES))
    inside = [time for time in times if Fraction(str(start_s)) <= time < Fraction(str(end_s))]
    numbers = np.array(shown_numbers(variant))
    return [
        int(numbers[np.abs(numbers * t.denominator * 1001 - t.numerator * 60000).argmin()])
        for t in inside
    ]


def numbers_between(variant, start_s, end_s):
    return [
        n
        for n in shown_numbers(variant)
        if Fraction(str(start_s)) <= n / NTSC < Fraction(str(end_s))
    ]


class VideoShelf:
    def __init__(self, folder):
        self.folder = folder

    def __call__(self, variant="plain.mp4"):
        path = self.folder / variant
        if not path.exists():
            options = (CONTAINERS | OTHER_CONTAINERS)[variant.removeprefix("variable-")]
            if variant.startswith("variable-"):
                options = [*_DROPPING, *options]
            write_video(path, draw_numbers(FRAMES), NTSC, *options)
        return path
