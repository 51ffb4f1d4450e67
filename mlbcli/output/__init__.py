"""Tables, the report, pictures and exports: what people and other tools read."""
