"""Pretrained networks that turn frames or flow into one feature vector a step."""
