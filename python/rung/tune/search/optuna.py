"""Where Ray has it."""

from ._searchers import OptunaSearch as OptunaSearch
