"""Where Ray has it."""

from . import PopulationBasedTraining as PopulationBasedTraining
