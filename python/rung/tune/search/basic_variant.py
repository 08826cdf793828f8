"""Where Ray has it."""

from . import BasicVariantGenerator as BasicVariantGenerator
