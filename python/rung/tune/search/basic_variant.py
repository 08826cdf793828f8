"""Where Ray has it."""

from ._searchers import BasicVariantGenerator as BasicVariantGenerator
