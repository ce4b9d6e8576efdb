"""The names to offer for one that was mistyped."""

from collections.abc import Iterable
from difflib import get_close_matches

from kubewake.model.text import alternatives

_MOST = 3


def nearest(word: str, names: Iterable[str]) -> list[str]:
    """Those that are spelled almost like the word, and then those that contain it."""
    known = sorted(set(names) - {word})
    close = get_close_matches(word, known, _MOST, cutoff=0.65)
    containing = sorted((name for name in known if word.casefold() in name.casefold()), key=len)
    return list(dict.fromkeys([*close, *containing]))[:_MOST]


def is_slip(typed: str, name: str) -> bool:
    """Whether one mistyped letter separates them. Names such as `build-41` and `build-42` are siblings, and no slip."""
    words, others = typed.split("-"), name.split("-")
    differing = [pair for pair in zip(words, others, strict=False) if pair[0] != pair[1]]
    if len(words) != len(others) or len(differing) != 1:
        return False
    shorter, longer = sorted(differing[0], key=len)
    if len(longer) < 3 or not longer.isalpha() or not shorter.isalpha():
        return False
    same = next((index for index, letter in enumerate(shorter) if letter != longer[index]), len(shorter))
    short, long = shorter[same:], longer[same:]
    return short == long[1:] or short[1:] == long[1:] or (short[:2] == long[1::-1] and short[2:] == long[2:])


def offer(names: Iterable[str]) -> str:
    """The end of an error message, or nothing."""
    offered = list(names)
    return f"; did you mean {alternatives(offered)}?" if offered else ""


def did_you_mean(word: str, names: Iterable[str]) -> str:
    return offer(nearest(word, names))
