"""Notices a child under PBT that loads its parent's optimizer, and trains on with those settings.

script/site/ links to this file, so it must need nothing else of the package.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

Mutations = Mapping[str, Sequence[float]]
"""By a parameter's name, the parent's value and the child's."""


def watch_optimizers(
    torch: Any, mutations: Callable[[], Mutations], refuse: Callable[[str], NoReturn]
) -> None:
    """Call it once in a process. `mutations` gives those of the trial that is running."""
    load = torch.optim.Optimizer.load_state_dict

    @functools.wraps(load)
    def load_and_compare(optimizer: Any, *arguments: Any, **options: Any) -> Any:
        built = [dict(group) for group in optimizer.param_groups]
        result = load(optimizer, *arguments, **options)
        undone = list(_undone(built, optimizer.param_groups, mutations()))

        def before_first_step(*_: object) -> None:
            while undone:  # The hook stays, since PyTorch is going through its hooks.
                name, index, key, loaded = undone.pop()
                if optimizer.param_groups[index][key] == loaded:
                    refuse(
                        f"the trial was given its own {name}, but loaded its parent's optimizer "
                        f"and was about to train with that one's {key}. After load_state_dict, set "
                        f'it again: `for group in optimizer.param_groups: group["{key}"] = ...`.'
                    )

        if undone:
            optimizer.register_step_pre_hook(before_first_step)
        return result

    torch.optim.Optimizer.load_state_dict = load_and_compare


def _undone(
    built: list[dict[str, Any]], loaded: list[dict[str, Any]], mutations: Mutations
) -> Iterator[tuple[str, int, str, Any]]:
    """The parameter, the group, and the setting and its value, where loading undid a mutation."""
    for index, (ours, theirs) in enumerate(zip(built, loaded)):
        for key in sorted(ours.keys() & theirs.keys() - {"params", "initial_lr"}):
            # A scheduler moves the rate, and keeps the one that it began with.
            pair = [g.get("initial_lr", g[key]) if key == "lr" else g[key] for g in (theirs, ours)]
            pairs = list(zip(*pair)) if all(type(each) is tuple for each in pair) else [pair]
            may_have_decayed = key == "lr" and "initial_lr" not in theirs and _is_less(*pair)
            for name, mutation in mutations.items():
                if may_have_decayed and pair != list(mutation):
                    continue
                if any(_is_in_proportion(each, mutation) for each in pairs):
                    yield name, index, key, theirs[key]


def _is_less(first: Any, second: Any) -> bool:
    return first is not None and second is not None and bool(first < second)


def _is_in_proportion(settings: Sequence[Any], mutation: Sequence[float]) -> bool:
    """A script may scale a value, as by its batch size, on the way to the optimizer."""
    (loaded, built), (parents, own) = settings, mutation
    are_numbers = all(type(each) in (int, float) for each in settings)
    return are_numbers and loaded != built and math.isclose(loaded * own, built * parents)
