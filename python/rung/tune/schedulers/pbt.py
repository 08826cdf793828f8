"""Where Ray has it."""

from ._schedulers import PopulationBasedTraining as PopulationBasedTraining
