"""Where Ray has it."""

from ._schedulers import MedianStoppingRule as MedianStoppingRule
