"""Loading a model of the transformers library."""

from typing import Any

from transformers.utils import logging

from mlbcli.core.pinned import explaining_hub_errors


def pretrained(kind: Any, repository: str, revision: str | None, **options: object) -> Any:
    # It would draw bars over ours, and list the checkpoint's unused counters.
    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    with explaining_hub_errors(repository):
        return kind.from_pretrained(repository, revision=revision, **options)
