"""`mlb features`: a pretrained network's features of each clip's frames or flow."""
