"""Where Ray has it."""

from ._schedulers import HyperBandScheduler as HyperBandScheduler
