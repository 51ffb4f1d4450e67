"""`mlb extract`: frames and flow, computed once on each video's timeline."""
