"""Splits, what a task sees of a clip, runs and their results."""
