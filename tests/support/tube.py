"""A site on the loopback server that behaves as YouTube does.

A page lists formats. Each is a fragmented MP4 with one index, and is fetched in ranges of a stated
size through a link that answers 403 until its `available_at`.
"""

import json
import math
import os
import sys
import time
from pathlib import Path

CHUNK_BYTES = 10 << 20
FRAGMENT_S = 5.3


def install_extractor():
    """For this process and those that it starts. yt-dlp looks for plugins only once."""
    sys.path.append(folder := str(Path(__file__).with_name("plugins")))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), folder]))


def repeated(video, seconds, target):
    # Only now, as the tests that need a GPU must start on a machine that has no ffmpeg.
    from tests.support.videos import AS_YOUTUBE, ffmpeg

    ffmpeg("-stream_loop", -1, "-i", video, "-t", seconds, "-c", "copy", *AS_YOUTUBE, target)
    return target


def release_with_one_game(annotations, game, link, folder, span_s=(0, math.inf)):
    """The released files with only this game's clips within a span, whose start becomes zero.

    Gives the time at which the last of them ends.
    """
    folder.mkdir(parents=True)
    (first_s, last_s), ends_s = span_s, []
    for kind in ("segmented", "negative", "continuous"):
        name, entries = f"mlb-youtube-{kind}.json", {}
        for clip_id, entry in json.loads((annotations / name).read_text()).items():
            times_s = entry.get("interval") or (entry["start"], entry["end"])
            # Two games' times wrapped at midnight.
            start_s, end_s = (time_s % 86_400 - first_s for time_s in times_s)
            if (
                game in entry.get("url", entry.get("ytid"))
                and 0 <= start_s < end_s <= last_s - first_s
            ):
                pitch = {"url": link, "start": start_s, "end": end_s}
                entries[clip_id] = entry | (
                    pitch if "url" in entry else {"interval": [start_s, end_s]}
                )
                ends_s.append(end_s)
        if entries:
            (folder / name).write_text(json.dumps(entries))
    return max(ends_s)


class Tube:
    def __init__(self, server):
        self.server, self.wait_s, self.chunk_bytes = server, 0, CHUNK_BYTES
        # By video: its formats by id, and anything else that its page says.
        self.formats, self.pages = {}, {}

    def link(self, video):
        return f"{self.server.url}/watch/{video}"

    def offer(self, video, content, format_id="298", height=720, fps=60, **page):
        self.server.files[f"{video}-{format_id}.mp4"] = content
        stated = {"height": height, "fps": fps, "filesize": len(content)}
        self.formats.setdefault(video, {})[format_id] = stated
        self.pages[video] = page
        self.server.files[f"watch/{video}"] = lambda: self._page(video)
        return self.link(video)

    def _page(self, video):
        available_at = math.ceil(time.time() + self.wait_s) if self.wait_s else 0
        shared = {
            "ext": "mp4",
            "vcodec": "avc1.4d4020",
            "acodec": "none",
            "available_at": available_at,
            "downloader_options": {"http_chunk_size": self.chunk_bytes},
        }
        formats = [
            shared
            | stated
            | {"format_id": key, "url": f"{self.server.url}/{video}-{key}.mp4?from={available_at}"}
            for key, stated in self.formats[video].items()
        ]
        return json.dumps({"formats": formats, **self.pages[video]}).encode()
