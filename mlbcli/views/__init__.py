"""Clips as views of what the stages have stored."""
