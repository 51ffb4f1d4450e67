"""Chains of stages: what some runs still need, doing it, and saying what to do next."""
