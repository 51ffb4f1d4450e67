"""What a workspace keeps on disk, and whether it is current."""
