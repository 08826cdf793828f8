"""A rank's process, and the trial that runs in it."""
