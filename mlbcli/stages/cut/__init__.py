"""`mlb cut`: one MP4 a clip, for people and other tools."""
