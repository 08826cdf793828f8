"""Renames the symbol versions that a 64-bit little-endian ELF file defines or asks for."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from pathlib import Path

_DEFINED, _NEEDED = 0x6FFFFFFD, 0x6FFFFFFE  # The types of .gnu.version_d and .gnu.version_r.


def rename_versions(file: Path, new_beginnings: dict[bytes, bytes]) -> None:
    """Each new beginning must be as long as the old, since the names are rewritten in place."""
    original = file.read_bytes()
    data = bytearray(original)
    for name_at, hash_at in _versions(original):
        name = original[name_at : original.index(0, name_at)]
        for old, new in new_beginnings.items():
            if name.startswith(old):
                struct.pack_into(f"{len(old)}s", data, name_at, new)
                struct.pack_into("<I", data, hash_at, _elf_hash(new + name[len(old) :]))
    file.write_bytes(data)


def _versions(data: bytes) -> Iterator[tuple[int, int]]:
    """Where each version's name is, and where the hash of that name."""
    table, size, count = struct.unpack_from("<40xQ10xHH", data)
    sections = [struct.unpack_from("<4xI16xQ8xII", data, table + i * size) for i in range(count)]
    for kind, at, link, entries in sections:
        for _ in range(entries if kind in (_DEFINED, _NEEDED) else 0):
            names = sections[link][1]
            if kind == _DEFINED:
                first, step = struct.unpack_from("<12xII", data, at)
                yield names + struct.unpack_from("<I", data, at + first)[0], at + 8
            else:
                versions, first, step = struct.unpack_from("<2xH4xII", data, at)
                version_at = at + first
                for _ in range(versions):
                    name, to_next = struct.unpack_from("<8xII", data, version_at)
                    yield names + name, version_at
                    version_at += to_next
            at += step


def _elf_hash(name: bytes) -> int:
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ (value & 0xF0000000) >> 24) & 0x0FFFFFFF
    return value
