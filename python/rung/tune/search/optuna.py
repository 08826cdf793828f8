"""Where Ray has it."""

from . import OptunaSearch as OptunaSearch
