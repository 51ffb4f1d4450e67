"""The `mlb` command: the only layer that prints. Commands import their stages when they run."""
