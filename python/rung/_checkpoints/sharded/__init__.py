"""Checkpoints of objects of which each rank has only a part."""
