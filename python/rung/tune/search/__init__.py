"""Ray's search algorithms. Each only records its arguments, and rung does the searching."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Union

from .._missing import SEARCHER, explain_missing_names, refuse_arguments
from ..error import TuneError, unsupported
from .sample import grid_search as grid_search

Names = Union[str, Sequence[str], None]
Points = Union[Sequence[Mapping[str, Any]], None]


class Searcher:
    learns = True
    space: Mapping[str, Any] | None = None
    metric: Names = None
    mode: Names = None
    points_to_evaluate: Points = None
    seed: int | None = None
    max_concurrent = 0
    constant_grid_search = False

    def __init_subclass__(cls) -> None:
        if cls.__module__ != __name__:
            raise unsupported(f"a searcher written in Python ({cls.__name__})", SEARCHER)

    def _take_space(self, space: object) -> None:
        if not isinstance(space, (Mapping, type(None))):
            raise unsupported(
                f"a define-by-run space in {type(self).__name__}",
                "Write param_space with tune's functions, and put a parameter that only some "
                "trials need inside an option of tune.choice.",
            )
        self.space = space


class BasicVariantGenerator(Searcher):
    """Random search and grids, which is the default."""

    learns = False

    def __init__(
        self,
        points_to_evaluate: Points = None,
        max_concurrent: int = 0,
        constant_grid_search: bool = False,
        random_state: Any = None,
    ) -> None:
        self.points_to_evaluate = points_to_evaluate
        self.max_concurrent = max_concurrent
        self.constant_grid_search = constant_grid_search
        is_generator = hasattr(random_state, "random")
        self.seed = int(random_state.random() * 2**31) if is_generator else random_state


class OptunaSearch(Searcher):
    """rung's own model-based search. It needs no Optuna."""

    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: Names = None,
        mode: Names = None,
        points_to_evaluate: Points = None,
        *,
        seed: int | None = None,
        study_name: str | None = None,
        **others: Any,
    ) -> None:
        refuse_arguments("OptunaSearch", others)
        self._take_space(space)
        self.metric, self.mode, self.seed = metric, mode, seed
        self.points_to_evaluate = points_to_evaluate


class HyperOptSearch(Searcher):
    """rung's own model-based search. It needs no Hyperopt."""

    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        points_to_evaluate: Points = None,
        n_initial_points: int | None = None,
        random_state_seed: int | None = None,
        gamma: float | None = None,
    ) -> None:
        for name, value in (("n_initial_points", n_initial_points), ("gamma", gamma)):
            if value is not None:
                warnings.warn(
                    f"HyperOptSearch({name}=...) has no effect: it stands for rung's own search, "
                    "which has no such setting.",
                    stacklevel=2,
                )
        self._take_space(space)
        self.metric, self.mode, self.seed = metric, mode, random_state_seed
        self.points_to_evaluate = points_to_evaluate


class ConcurrencyLimiter(Searcher):
    def __init__(self, searcher: Searcher, max_concurrent: int, batch: bool = False) -> None:
        refuse_arguments("ConcurrencyLimiter", {"batch": batch})
        if max_concurrent < 1:
            raise TuneError(f"max_concurrent is {max_concurrent}; give 1 or more")
        self.searcher = as_searcher(searcher)
        vars(self).update(vars(self.searcher), learns=self.searcher.learns)
        self.max_concurrent = max_concurrent


_BY_NAME: dict[str, type[Searcher]] = {
    "hyperopt": HyperOptSearch,
    "optuna": OptunaSearch,
    "random": BasicVariantGenerator,
    "variant_generator": BasicVariantGenerator,
}


def as_searcher(given: object) -> Searcher:
    if isinstance(given, Searcher):
        return given
    if given is None or (isinstance(given, str) and given in _BY_NAME):
        return _BY_NAME[given or "random"]()
    raise unsupported(f"the search algorithm {given!r}", SEARCHER)


if not TYPE_CHECKING:
    __getattr__ = explain_missing_names(__name__)
