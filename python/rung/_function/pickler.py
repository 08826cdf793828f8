"""cloudpickle, with what a function needs to run, and to fail legibly, in another process."""

from __future__ import annotations

import contextlib
import importlib
import linecache
import pickle
import sys
from types import CodeType, FunctionType, ModuleType
from typing import IO, Any, Callable

from .._base.errors import RungError
from .._base.notebook import shell
from . import modules
from .arrays import reduce_array
from .caches import CACHED_FUNCTION, reduce_cached

try:
    import cloudpickle
except ImportError:
    raise RungError("tuning a function needs cloudpickle: pip install cloudpickle") from None


class Pickler(cloudpickle.Pickler):
    """Use it in a `with`, since it changes which modules cloudpickle copies."""

    def __init__(self, file: IO[bytes], offer: Callable[[pickle.PickleBuffer], bool]) -> None:
        super().__init__(file, protocol=5, buffer_callback=offer)
        self.sources: dict[str, list[str]] = {}
        """The lines of the code that was copied, by the name that tracebacks will give."""
        self.imported_files: set[str] = set()
        """The user's own modules, of which only the names were written."""
        self.main_names: dict[str, Any] = {}
        """The functions and classes that were copied from the script or the notebook."""
        self._seen_modules = {"__main__"}
        self._registrations = contextlib.ExitStack()

    def __enter__(self) -> Pickler:
        return self

    def __exit__(self, *error: object) -> None:
        self._registrations.close()

    def reducer_override(self, thing: Any) -> Any:
        if type(thing) is CodeType:
            return self._reduce_code(thing)
        if type(thing) is ModuleType:
            self._consider_module(thing.__name__)
        elif issubclass(type(thing), ModuleType):
            # cloudpickle would try to copy a module of a class of its own, as torch.backends.cudnn
            # is. It brings in torch.distributed.config for any function that says `config`.
            for name in (name for name, module in list(sys.modules.items()) if module is thing):
                return importlib.import_module, (name,)
        elif type(thing) in (FunctionType, CACHED_FUNCTION) or issubclass(type(thing), type):
            self._consider_module(thing.__module__)
            name = getattr(thing, "__qualname__", "")
            if vars(sys.modules["__main__"]).get(name) is thing and thing.__module__ == "__main__":
                self.main_names[name] = thing
            if type(thing) is CACHED_FUNCTION and _is_copied(thing.__module__, name):
                return reduce_cached(thing)
        elif (reduced := reduce_array(thing)) is not NotImplemented:
            return reduced
        return super().reducer_override(thing)

    def _consider_module(self, name: str) -> None:
        if name in self._seen_modules:
            return
        self._seen_modules.add(name)
        module = sys.modules.get(name)
        if module is None or (file := modules.own_file(module)) is None:
            return
        if _is_copied(name, ""):
            return
        if modules.can_be_imported(module):
            self.imported_files.add(file)
        else:
            cloudpickle.register_pickle_by_value(module)
            self._registrations.callback(cloudpickle.unregister_pickle_by_value, module)

    def _reduce_code(self, code: CodeType) -> Any:
        name = _cell_name(code.co_filename) or code.co_filename
        if name not in self.sources:
            self.sources[name] = linecache.getlines(code.co_filename)
        return self.dispatch_table[CodeType](code.replace(co_filename=name))


def _is_copied(module: str, name: str) -> bool:
    return module in ("__main__", *cloudpickle.list_registry_pickle_by_value()) or "<" in name


def _cell_name(filename: str) -> str | None:
    """Such as "Cell In[3]", where the kernel's own name for it is that of a temporary file."""
    describe = getattr(getattr(shell(), "compile", None), "format_code_name", None)
    words = describe(filename) if describe else None
    return " ".join(words) if words else None
