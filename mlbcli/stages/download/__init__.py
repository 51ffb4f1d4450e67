"""`mlb download`: fetch or adopt each video, verify it and index its frames."""
