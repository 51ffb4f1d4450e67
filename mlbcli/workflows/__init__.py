"""Commands that chain the stages, or look over all of them."""
