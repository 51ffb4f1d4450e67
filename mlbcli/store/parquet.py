"""Parquet files that carry a format version."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from mlbcli.core.errors import MlbError
from mlbcli.store.files import rewriting

FORMAT_VERSION = 2
_VERSION_KEY = b"mlb_format_version"


def check_version(version: int, newest: int, path: Path) -> None:
    if version > newest:
        raise MlbError(
            f"{path} has format version {version}, and this mlb reads up to {newest}. Upgrade mlb."
        )


def write_table(path: Path, table: pa.Table) -> None:
    versioned = table.replace_schema_metadata({_VERSION_KEY: str(FORMAT_VERSION)})
    with rewriting(path) as draft, draft.open("wb") as file:
        pq.write_table(versioned, file, compression="zstd", write_page_checksum=True)


def read_table(path: Path, columns: list[str] | None = None) -> pa.Table:
    try:
        # Arrow's background threads can abort a process that exits straight after reading.
        with pa.OSFile(str(path)) as source:
            file = pq.ParquetFile(source, pre_buffer=False, page_checksum_verification=True)
            # A file that a user has filtered and saved with pandas has lost its version.
            version = int((file.schema_arrow.metadata or {}).get(_VERSION_KEY, 1))
            check_version(version, FORMAT_VERSION, path)
            table = file.read(use_threads=False)
            return table.select(columns) if columns else table
    except (pa.ArrowException, OSError, KeyError) as error:
        raise damaged(path, error) from error


def damaged(path: Path, cause: object) -> MlbError:
    return MlbError(
        f"{path} is damaged, or was not written by mlb ({cause}). "
        "Restore it, or delete it and run the command that makes it."
    )
