"""Where Ray has it."""

from . import ConcurrencyLimiter as ConcurrencyLimiter
