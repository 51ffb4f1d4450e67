"""`mlb train`: one head, on one feature set, for one task."""
