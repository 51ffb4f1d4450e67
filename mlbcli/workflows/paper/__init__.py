"""`mlb reproduce`: both papers' results, from our own runs."""
