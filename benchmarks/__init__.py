"""Speed beside each peer, measured in the same run. See docs/performance.md."""
