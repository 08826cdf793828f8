"""A sweep of a Python function: how it is stored in the sweep folder, and the rank that runs it."""
