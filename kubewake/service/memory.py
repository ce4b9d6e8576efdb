"""Keeps a process that runs for months near the memory that it is using."""

import ctypes
from contextlib import suppress

_M_ARENA_MAX = -8


def share_arenas() -> None:
    """glibc gives each thread an arena, and each would grow to the largest job that its thread has ever run."""
    _call_glibc("mallopt", _M_ARENA_MAX, 2)


def release_freed_memory() -> None:
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    with suppress(AttributeError):  # another C library
        getattr(ctypes.CDLL(None), name)(*arguments)
