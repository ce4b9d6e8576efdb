"""Gives a command a dataclass's fields as options, so that several commands can share them."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

Command = Callable[..., None]


def option_group(name: str, group: type[Any]) -> Callable[[Command], Command]:
    """Replaces the command's parameter `name` with one option for each field of `group`."""
    keyword = inspect.Parameter.KEYWORD_ONLY
    options = [inspect.Parameter(it.name, keyword, default=it.default, annotation=it.type) for it in fields(group)]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_group(**values: Any) -> None:
            given = group(**{each.name: values.pop(each.name) for each in options})
            command(**values, **{name: given})

        own = [each.replace(kind=keyword) for each in inspect.signature(command).parameters.values()]
        parameters = [each for it in own for each in (options if it.name == name else [it])]
        with_group.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_group.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_group

    return decorate
