"""Saves and restores a trial's objects. It knows nothing of epochs or reports."""
