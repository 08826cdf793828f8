"""What a sweep looks like in Jupyter."""
