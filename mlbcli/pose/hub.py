"""Loading a model of the transformers library."""

from typing import Any

from transformers.utils import logging

from mlbcli.errors import MlbError


def pretrained(kind: Any, repository: str, **options: object) -> Any:
    # It would draw bars over ours, and list the checkpoint's unused counters.
    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        return kind.from_pretrained(repository, **options)
    except OSError as error:
        raise MlbError(
            f"Could not fetch {repository} from Hugging Face. Check the network."
        ) from error
