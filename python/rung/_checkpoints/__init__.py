"""Saves and restores a trial's objects. It knows nothing of the trial's course."""
