"""Several trained models as one."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Callable

import torch
from torch import Tensor, nn

from ._base.errors import RungError

Transform = Callable[[Any], Tensor]


class Ensemble(nn.Module):
    """The mean of its members' outputs, for prediction only.

    Members of one architecture run as one computation over stacked weights. `transform` is applied
    to each member's output first: a softmax, say, to average probabilities instead of logits.
    """

    def __init__(self, members: Sequence[nn.Module], transform: Transform | None = None) -> None:
        super().__init__()
        if not members:
            raise RungError("an ensemble needs at least one member")
        alike: dict[Hashable, list[int]] = {}
        for index, member in enumerate(members):
            alike.setdefault(_architecture(member), []).append(index)
        self.groups = nn.ModuleList(
            _Group([members[index] for index in indices], transform) for indices in alike.values()
        )
        grouped = [index for indices in alike.values() for index in indices]
        self._order = sorted(range(len(members)), key=grouped.__getitem__)
        self.eval()

    def __len__(self) -> int:
        return len(self._order)

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._grouped_outputs(args, kwargs).mean(dim=0)

    def members(self, *args: Any, **kwargs: Any) -> Tensor:
        """Each member's output, along a new first dimension, the best member first."""
        return self._grouped_outputs(args, kwargs)[self._order]

    def train(self, mode: bool = True) -> Ensemble:
        """Stays in eval mode, since members are stacked whatever their rates of dropout."""
        return super().train(False)

    def _grouped_outputs(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tensor:
        outputs = [group(args, kwargs) for group in self.groups]
        shapes = {tuple(output.shape[1:]) for output in outputs}
        if len(shapes) > 1:
            raise RungError(f"the members' outputs differ in shape: {sorted(shapes)}")
        return torch.cat(outputs)


class _Group(nn.Module):
    """Members of one architecture: the first one's code, and everyone's tensors, stacked."""

    def __init__(self, members: list[nn.Module], transform: Transform | None) -> None:
        super().__init__()
        self.template = members[0].requires_grad_(False)
        self.size = len(members)
        self.vectorized = self.size > 1
        self._transform = transform
        tensors = [dict(_named_tensors(member)) for member in members] if self.size > 1 else [{}]
        self._names = list(tensors[0])
        for index, name in enumerate(self._names):
            self.register_buffer(str(index), torch.stack([each[name].detach() for each in tensors]))

    def forward(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tensor:
        def run(tensors: dict[str, Tensor]) -> Tensor:
            output = torch.func.functional_call(self.template, tensors, args, kwargs)
            output = self._transform(output) if self._transform else output
            if not isinstance(output, Tensor):
                raise RungError(
                    f"a member returned a {type(output).__name__}; pass transform= to pick the "
                    "tensor to average"
                )
            return output

        stacks = dict(zip(self._names, self.buffers(recurse=False)))
        if self.vectorized:
            try:
                outputs: Tensor = torch.func.vmap(run)(stacks)
                return outputs
            except (RuntimeError, ValueError):
                pass  # Either the model is beyond vmap, or the loop will show what is wrong.
        members = ({name: stack[i] for name, stack in stacks.items()} for i in range(self.size))
        outputs = torch.stack([run(tensors) for tensors in members])
        self.vectorized = False
        return outputs


def _named_tensors(module: nn.Module) -> Iterator[tuple[str, Tensor]]:
    yield from module.named_parameters()
    yield from module.named_buffers()


def _architecture(model: nn.Module) -> Hashable:
    """Equal for two models only if they compute the same function of their tensors.

    Equal shapes are not enough: a slope or an activation may be kept in any attribute.
    """
    tensors = [(name, each.shape, each.dtype, each.device) for name, each in _named_tensors(model)]
    layers = [
        (name, type(layer), _settings(layer))
        for name, layer in model.named_modules(remove_duplicate=False)
    ]
    return (*tensors, *layers)


def _settings(layer: nn.Module) -> Hashable:
    ignored = {"_parameters", "_buffers", "_modules", "training"}
    if type(layer).__module__ == nn.Dropout.__module__:
        ignored.add("p")
    return _comparable({name: value for name, value in vars(layer).items() if name not in ignored})


def _comparable(value: Any) -> Hashable:
    if value is None or isinstance(value, (bool, int, float, str)):
        return (type(value), value)
    if isinstance(value, dict):
        return _comparable(list(value.items()))
    if isinstance(value, (list, tuple, set)):
        return tuple(map(_comparable, value))
    return id(value)  # When in doubt, members stay apart, which costs only speed.
