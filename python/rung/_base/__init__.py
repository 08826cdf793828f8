"""What the rest of the package builds on. It imports nothing from there."""
