"""The steps of the pipeline. They know each other only through manifests."""
