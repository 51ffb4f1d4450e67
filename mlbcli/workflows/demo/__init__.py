"""`mlb demo`: the real stages, on broadcasts that we draw."""
