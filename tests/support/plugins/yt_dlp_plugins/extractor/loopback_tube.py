"""Lets the real yt-dlp read the pages of `tests.support.tube`, as it reads YouTube's."""

from yt_dlp.extractor.common import InfoExtractor


class LoopbackTubeIE(InfoExtractor):
    _VALID_URL = r"http://127\.0\.0\.1:\d+/watch/(?P<id>[\w-]+)"
    _GEO_BYPASS = False

    def _real_extract(self, url):
        page = self._download_json(url, video_id := self._match_id(url))
        if warning := page.pop("warning", None):
            self.report_warning(warning)
        if reason := page.get("reason"):
            if page.get("countries"):
                self.raise_geo_restricted(reason, page["countries"])
            self.raise_no_formats(reason, expected=True)
        return {"id": video_id, "title": video_id, **page}
