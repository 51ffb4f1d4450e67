"""Decoding, optical flow and pose. Nothing here knows of a workspace."""
