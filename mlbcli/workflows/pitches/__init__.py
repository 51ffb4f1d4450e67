"""`mlb pitches`: every pitch in any video, with no workspace and no training."""
