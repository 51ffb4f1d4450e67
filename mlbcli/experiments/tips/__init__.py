"""Whether a pitcher gives a pitch away before he throws it."""
