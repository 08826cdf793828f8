"""Where Ray has it."""

from . import HyperOptSearch as HyperOptSearch
