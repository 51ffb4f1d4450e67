"""`mlb predict`: trained runs on any video, through the stages that made their features."""
