"""Scores of predictions, with intervals that resample games."""
