"""Video files: fetching, verifying, decoding, cutting and compressing."""
