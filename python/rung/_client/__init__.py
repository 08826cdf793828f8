"""Starts sweeps and reads their results, through the `rung` program."""
