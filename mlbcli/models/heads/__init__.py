"""Temporal heads. All take features (batch x time x width) and a mask (batch x time).

A mask is true on a leading run of at least one step, and padding never changes an answer.
A clip head gives batch x classes logits; a step head gives batch x time x classes.
"""
