"""What all stages share: choosing clips, workers, resume and per-row failure."""
