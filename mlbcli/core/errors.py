"""Errors whose message is meant for the user: the value, the expectation and the next step."""


class MlbError(Exception):
    """Wrong usage or input. Inside a stage's unit of work, it fails only that unit's rows."""


class StopStage(MlbError):
    """A failure that every remaining unit would meet too, such as a rate limit or a full disk."""
