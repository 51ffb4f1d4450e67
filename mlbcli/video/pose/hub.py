"""Loading a model of the transformers library."""

from typing import Any

from mlbcli.core.pinned import explaining_hub_errors, quiet_transformers


def pretrained(kind: Any, repository: str, revision: str | None, **options: object) -> Any:
    quiet_transformers()
    with explaining_hub_errors(repository):
        return kind.from_pretrained(repository, revision=revision, **options)
