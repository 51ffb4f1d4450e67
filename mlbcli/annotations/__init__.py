"""Annotations: reading them, checking them and splitting them."""
