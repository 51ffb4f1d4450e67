"""`mlb reproduce`: the tables of Piergiovanni and Ryoo's paper, from our own runs."""
