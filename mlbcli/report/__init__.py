"""Results as tables and as JSON. Nothing here prints."""
