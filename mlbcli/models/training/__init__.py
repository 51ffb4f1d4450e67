"""Fitting a head to arrays. Nothing here knows a manifest."""
