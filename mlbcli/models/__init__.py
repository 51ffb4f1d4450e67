"""Backbones, heads, tasks, training and metrics. Nothing here knows of a workspace."""
