"""Where Ray has it."""

from . import MedianStoppingRule as MedianStoppingRule
