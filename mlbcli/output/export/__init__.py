"""`mlb export`: the workspace in the formats of other tools."""
