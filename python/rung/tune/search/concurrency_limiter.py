"""Where Ray has it."""

from ._searchers import ConcurrencyLimiter as ConcurrencyLimiter
