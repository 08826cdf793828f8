"""Where Ray has it."""

from ._searchers import HyperOptSearch as HyperOptSearch
