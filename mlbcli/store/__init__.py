"""Everything that a workspace keeps on disk."""
