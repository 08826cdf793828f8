"""Things that scripts build only to upload them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import IO, Any

from ._errors import NEEDS_THE_SERVER, NotInRung, Refused


def do_nothing(*_arguments: Any, **_options: Any) -> None:
    return None


class Inert:
    """An image, a chart or the like. Its keywords become attributes, and its methods make more."""

    def __init__(self, *_arguments: Any, **options: Any) -> None:
        vars(self).update(options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("item", "numpy"):
            raise AttributeError(name)
        return Inert

    @classmethod
    def from_file(cls, *_arguments: Any, **_options: Any) -> Inert:
        return cls()

    from_numpy = from_point_cloud = from_rdkit = from_smiles = from_file


class Settings:
    """Any setting that was not given is None."""

    def __init__(self, **settings: Any) -> None:
        vars(self).update(settings)

    def __getattr__(self, name: str) -> None:
        if name.startswith("__"):
            raise AttributeError(name)

    update = do_nothing


class Table:
    """Keeps its rows, which scripts read back."""

    MAX_ROWS = 10_000
    MAX_ARTIFACT_ROWS = 200_000

    def __init__(
        self,
        columns: Any = None,
        data: Any = None,
        rows: Any = None,
        dataframe: Any = None,
        *_arguments: Any,
        **_options: Any,
    ) -> None:
        given: Any = next((source for source in (data, rows, dataframe) if source is not None), [])
        if hasattr(given, "itertuples"):
            columns, given = given.columns, given.itertuples(index=False)
        self.columns = [] if columns is None else list(columns)
        self.data = [list(row) for row in given]

    def add_data(self, *row: Any) -> None:
        self.data.append(list(row))

    add_row = add_data

    def add_column(self, name: str, data: Any, optional: bool = False) -> None:
        values = list(data)
        self.data = self.data or [[] for _ in values]
        self.columns.append(name)
        for row, value in zip(self.data, values):
            row.append(value)

    def get_column(self, name: str, convert_to: str | None = None) -> list[Any]:
        return [row[self.columns.index(name)] for row in self.data]

    def iterrows(self) -> Iterator[tuple[int, list[Any]]]:
        return enumerate(self.data)

    def __getattr__(self, name: str) -> Any:
        raise NotInRung(f"wandb.Table.{name}")


class Artifact:
    """Takes files and keeps none."""

    def __init__(self, name: str = "", type: str = "", *_arguments: Any, **options: Any) -> None:
        self.name = self.id = name
        self.type = type
        self.description = options.get("description")
        self.version = "v0"
        self.aliases: list[str] = []
        self._metadata = options.get("metadata") or {}
        # One without a type was not made by the script, so what it holds is on the server.
        self._remote = not type

    @property
    def metadata(self) -> Any:
        if self._remote:
            self.download()
        return self._metadata

    @metadata.setter
    def metadata(self, value: Any) -> None:
        self._metadata, self._remote = value, False

    def new_file(self, name: str, mode: str = "w", encoding: str | None = None) -> IO[Any]:
        return open(os.devnull, mode.replace("x", "w"), encoding=encoding)

    def wait(self, timeout: int | None = None) -> Artifact:
        return self

    def download(self, *_arguments: Any, **_options: Any) -> None:
        raise Refused(f"downloading the W&B artifact {self.name!r}", NEEDS_THE_SERVER)

    get = get_path = get_entry = file = files = checkout = __getitem__ = download
    add = add_file = add_dir = add_reference = __setitem__ = do_nothing
    save = link = remove = delete = finalize = do_nothing

    def __getattr__(self, name: str) -> Any:
        raise NotInRung(f"wandb.Artifact.{name}")
