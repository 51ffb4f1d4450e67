"""What yt-dlp's errors mean: try again, give up on this video, or stop asking altogether."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus

from yt_dlp.networking.exceptions import HTTPError, RequestError
from yt_dlp.utils import ExtractorError, GeoRestrictedError, remove_terminal_sequences

from mlbcli.core.errors import MlbError, StopStage
from mlbcli.core.pinned import proxy_advice

UPGRADE = "Upgrade yt-dlp (pip install --upgrade yt-dlp)"
_OTHER_WAYS = "Use --cookies FILE or --cookies-from-browser NAME, or adopt a copy with --from DIR."
# YouTube answers 403 to a link that has expired, and 416 can follow a change of content.
_WORTH_ANOTHER_TRY = (403, 408, 416, 425, 429)


@dataclass(frozen=True)
class Setback:
    """A failure that may pass, and the error to raise if it does not."""

    message: str
    final_error: MlbError


def plain(text: str) -> str:
    text = " ".join(remove_terminal_sequences(text).split())
    return text.removeprefix("ERROR: ").rstrip(".")


def judge(error: Exception, url: str) -> Setback:
    """Raises if another try would meet the same."""
    message, causes = plain(str(error)), list(_causes(error))
    # A link's own words are no sign of what went wrong.
    words = re.sub(r"https?://\S+|^\[\w+\] \S+:", "", message).lower()
    status = next((cause.status for cause in causes if isinstance(cause, HTTPError)), None)
    # yt-dlp's downloaders pass some errors on as text alone.
    if status is None and (quoted := re.search(r"http error (\d{3})", words)):
        status = int(quoted[1])
    if "no space left" in words:
        raise StopStage("The disk is full. Free some space; the download will resume.")
    if status == HTTPStatus.TOO_MANY_REQUESTS or re.search("rate.limit|try again later", words):
        advice = "Wait an hour, then run the command again: it resumes where it stopped."
        return Setback(message, StopStage(f"The server is limiting our requests. {advice}"))

    advice = " Run the command again to resume."
    if status is not None:
        _check_status(status, url)
    elif any(isinstance(cause, RequestError) for cause in causes):
        advice = proxy_advice(url) or advice
    elif any(isinstance(cause, ExtractorError) for cause in causes):
        _check_page(words, message, causes)
    return Setback(message, MlbError(f"The download kept failing: {message}.{advice}"))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """yt-dlp keeps a cause in one of several places."""
    while isinstance(error, BaseException):
        yield error
        _, reported, _ = getattr(error, "exc_info", None) or (None, None, None)
        error = getattr(error, "cause", None) or reported or error.__cause__


def _check_status(status: int, url: str) -> None:
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        raise MlbError(f"The server has no such video (HTTP {status}). Check the link.")
    if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
        raise StopStage(f"The proxy wants a password (HTTP {status}).{proxy_advice(url)}")
    if status < HTTPStatus.INTERNAL_SERVER_ERROR and status not in _WORTH_ANOTHER_TRY:
        raise MlbError(f"The server refuses this video (HTTP {status}). {_OTHER_WAYS}")


def _check_page(words: str, message: str, causes: list[BaseException]) -> None:
    """The page was fetched, so only its words say why it offers no video."""
    if re.search("not a bot|captcha", words):
        raise StopStage(f"The site wants proof that this is not a bot. {_OTHER_WAYS}")
    if re.search("format is not available|no video formats|only images", words):
        raise MlbError(f"yt-dlp finds no video format there. {UPGRADE}, and try again.")
    if "country" in words or any(isinstance(cause, GeoRestrictedError) for cause in causes):
        raise MlbError("The video is not available in this country. Adopt a copy with --from DIR.")
    if re.search("private video|sign in|log.?in|members", words):
        raise MlbError(f"The video cannot be had: {message}. {_OTHER_WAYS}")
    is_foreseen = any(isinstance(cause, ExtractorError) and cause.expected for cause in causes)
    is_gone = re.search("video (is )?(not |un)available|been removed|unsupported url", words)
    if is_gone or (is_foreseen and "reload" not in words):
        raise MlbError(f"The video cannot be had: {message}. Adopt a copy with --from DIR.")
