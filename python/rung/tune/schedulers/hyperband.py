"""Where Ray has it."""

from . import HyperBandScheduler as HyperBandScheduler
