"""Downloads whose content is known in advance."""

from pathlib import Path

from mlbcli.errors import MlbError


def user_cache() -> Path:
    """For what no one workspace owns. On Linux, `XDG_CACHE_HOME` moves it."""
    from platformdirs import user_cache_path

    return user_cache_path("mlb")


def fetch_pinned(url: str, folder: Path, sha256: str | None, advice: str) -> Path:
    """Fetch `url` into `folder`, unless it is there. A caller that gives no hash checks its own."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(url, sha256, url.rpartition("/")[2], folder))
    except ValueError as error:
        raise MlbError(
            f"{url} does not have its pinned hash, so it was discarded. {advice}"
        ) from error
    except OSError as error:
        raise MlbError(f"Could not fetch {url} ({error}). Try again. {advice}") from error
