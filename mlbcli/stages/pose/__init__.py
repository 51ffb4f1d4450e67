"""`mlb pose`: the pitcher's skeleton in each clip, as the feature set `pose`."""
