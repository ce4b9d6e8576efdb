"""`kubewake serve`, and what `run --ui`, `demo --serve` and `mcp` share with it."""

import os
import sys
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kubewake.cli import web_options as web
from kubewake.cli.alert_options import ExternalUrlOption
from kubewake.cli.option_groups import option_group
from kubewake.cli.options import ConfigOption
from kubewake.cli.service_options import LogLevel, LogLevelOption
from kubewake.cli.source import PathsArgument, Source, reads
from kubewake.model.errors import InputError

if TYPE_CHECKING:
    from kubewake.api.answers import Answers
    from kubewake.service.process import Service
    from kubewake.web.access import Access


@reads()
@option_group("access_options", web.AccessOptions)
def serve(
    source: Source,
    paths: PathsArgument = None,
    config: ConfigOption = None,
    listen: web.PagesListenOption = "127.0.0.1:8080",
    external_url: ExternalUrlOption = None,
    *,
    access_options: web.AccessOptions,
    sql_timeout: web.SqlTimeoutOption = web.DEFAULT_SQL_TIMEOUT,
    sql_memory: web.SqlMemoryOption = web.DEFAULT_SQL_MEMORY,
    log_level: LogLevelOption = LogLevel.info,
) -> None:
    """Serve the web pages and the JSON API, read-only, until stopped.

    Example: kubewake serve --lake lake --listen 127.0.0.1:8080

    Example: kubewake serve must-gather.tar.gz
    """
    access = access_options.parsed(listen, external_url)
    with answering(source, paths, config, sql_timeout, sql_memory) as answers:
        serve_pages(answers, access, listen, log_level)


@contextmanager
def answering(
    source: Source,
    paths: list[str] | None = None,
    config: Path | None = None,
    sql_timeout: str = web.DEFAULT_SQL_TIMEOUT,
    sql_memory: str = web.DEFAULT_SQL_MEMORY,
) -> Iterator["Answers"]:
    """The answers for a server. A lake need not exist yet, since a recorder may be about to make it.

    A detection cannot be interrupted, and Python would wait for its thread. So if one is still running when the
    block ends, the process exits at once, after its temporary files have been removed.
    """
    from kubewake.api.answers import Answers
    from kubewake.api.confined import parse_sql_limits

    limits, is_temporary = parse_sql_limits(sql_timeout, sql_memory), paths or source.is_live()
    if source.namespace and not is_temporary:
        raise InputError("a server shows every namespace of a lake, so it takes no -n; choose one in each request")
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="kubewake-", ignore_cleanup_errors=True))
        stack.callback(setattr, tempfile, "tempdir", tempfile.tempdir)
        tempfile.tempdir = scratch
        lake = stack.enter_context(source.open(paths, config=config)) if is_temporary else source.lake
        answers = Answers(lake, cluster=source.cluster, config=config, sql_limits=limits)
        stack.callback(answers.close)
        yield answers
    if answers.is_busy:
        sys.stdout.flush()
        os._exit(0)


def serve_pages(
    answers: "Answers",
    access: "Access",
    listen: str,
    log_level: str,
    *,
    main: Callable[["Service"], Awaitable[None]] | None = None,
    announce: Callable[[str], None] | None = None,
) -> None:
    """Serves until a signal comes, or until `main` ends if there is one."""
    from kubewake.service import process
    from kubewake.service.answering import answer_until_stopped
    from kubewake.web.server import web_server

    server = partial(web_server, answers, access, announce or print_address)
    main = main or partial(answer_until_stopped, answers)
    process.serve(main, listen=listen, log_level=log_level, server=server)


def print_address(url: str) -> None:
    print(f"Serving at {url}", flush=True)
