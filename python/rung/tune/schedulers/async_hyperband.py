"""Where Ray has them."""

from ._schedulers import ASHAScheduler as ASHAScheduler
from ._schedulers import AsyncHyperBandScheduler as AsyncHyperBandScheduler
