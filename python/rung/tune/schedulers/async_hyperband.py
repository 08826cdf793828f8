"""Where Ray has them."""

from . import ASHAScheduler as ASHAScheduler
from . import AsyncHyperBandScheduler as AsyncHyperBandScheduler
