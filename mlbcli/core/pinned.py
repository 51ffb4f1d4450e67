"""Downloads whose content is known in advance."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from mlbcli.core.errors import MlbError

_DAY_S = 86_400


def user_cache() -> Path:
    """For what no one workspace owns. On Linux, `XDG_CACHE_HOME` moves it."""
    from platformdirs import user_cache_path

    return user_cache_path("mlb")


def proxy_advice(url: str) -> str:
    """A sentence that names the proxy on the way to `url`, without its password; else nothing."""
    from urllib.request import getproxies, proxy_bypass

    link, proxies = urlsplit(url), getproxies()
    scheme = link.scheme if link.scheme in proxies else "all"
    if scheme not in proxies or proxy_bypass(link.hostname or ""):
        return ""
    kind, separator, address = proxies[scheme].rpartition("://")
    proxy = f"{kind}{separator}{address.rpartition('@')[2]}"
    return f" Check the proxy {proxy}, which {scheme.upper()}_PROXY names."


def fetch_pinned(url: str, folder: Path, sha256: str | None, advice: str) -> Path:
    """Fetch `url` into `folder`, unless it is there. A caller that gives no hash checks its own."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(url, sha256, url.rpartition("/")[2], folder))
    except (OSError, ValueError) as error:
        # pooch has no error of its own for a wrong hash, and a bad proxy is a ValueError too.
        if "hash of downloaded file" in str(error):
            problem = f"{url} does not have its pinned hash, so it was discarded."
        else:
            problem = f"Could not fetch {url} ({error}).{proxy_advice(url) or ' Try again.'}"
        raise MlbError(f"{problem} {advice}") from error


@contextmanager
def explaining_hub_errors(repository: str, advice: str = "") -> Iterator[None]:
    from huggingface_hub import constants

    # Some mirrors have their users set a timeout of decades, which overflows the client's wait.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _DAY_S)
    try:
        yield
    except Exception as error:  # Its HTTP client and that client's proxies each raise their own.
        check = proxy_advice(constants.ENDPOINT) or " Check the name and the network."
        problem = f"Could not fetch {repository} from Hugging Face ({type(error).__name__})."
        raise MlbError(f"{problem}{check} {advice}".strip()) from error


def file_sha256(path: Path) -> str:
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def quiet_transformers() -> None:
    """It would draw bars over ours, and list a checkpoint's unused weights."""
    from transformers.utils import logging

    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]


def hub_weights(repository: str, revision: str | None, advice: str = "") -> Path:
    return hub_file(repository, "model.safetensors", revision, advice)


def hub_file(repository: str, name: str, revision: str | None, advice: str) -> Path:
    """With no revision, a cached copy is used as it is, so that a study's weights stay the same."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    with explaining_hub_errors(repository, advice):
        cached = try_to_load_from_cache(repository, name, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(hf_hub_download(repository, name, revision=revision))
