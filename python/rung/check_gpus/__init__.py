"""Checks rung on this host's NVIDIA GPUs, with nothing but the wheel and PyTorch 2.3 or later.

It runs small sweeps in a temporary folder, needs no network, and gives up after nine minutes. For
some seconds it takes all the free memory of the first GPU.
"""
