"""What some wanted runs still lack, and running the stages that make it."""
