"""`kubewake demo`."""

import shlex
import sys
from itertools import count
from pathlib import Path
from threading import Thread
from typing import Annotated

from typer import Option

import kubewake
from kubewake.cli.serve import answering, print_address, serve_pages
from kubewake.cli.source import Source
from kubewake.model.errors import InputError

_DEFAULT = "kubewake-demo"
_TITLE = b"<title>Incidents in demo,"


def demo(
    # This option ignores $KUBEWAKE_LAKE, which names a real lake that must not get the demo's incidents.
    lake: Annotated[str, Option("--lake", metavar="DIR", help="Where to put the demo's lake.")] = _DEFAULT,
    serve: Annotated[bool, Option("--serve", help="Open the web pages on it, until stopped.")] = False,
    listen: Annotated[
        str | None, Option(metavar="HOST:PORT", help="With --serve, serve here. Default: a free port on loopback.")
    ] = None,
) -> None:
    """Try kubewake on a bundled recording of real incidents. Needs no cluster.

    Example: kubewake demo

    Example: kubewake demo --serve
    """
    if serve:
        _serve(lake, listen or "127.0.0.1:0")
        return
    if listen:
        raise InputError("--listen needs --serve")
    from kubewake.api.demo import highlights
    from kubewake.cli.output import console, paragraph, print_command
    from kubewake.cli.prose import print_findings

    opened = kubewake.demo(lake)
    findings = opened.detect()
    shown = highlights(findings)
    rest = [finding for finding in findings if finding not in shown]
    print_findings(kubewake.Findings(shown + rest, findings.coverage), most=len(shown))

    screen = console()
    paragraph(screen, f"Those were {len(shown)} of the {len(findings)} findings. To see them all, and to dig in:")
    for command in ("detect", f"timeline {shown[0].title}", "sql"):
        print_command(screen, f"kubewake {command} --lake {shlex.quote(lake)}")
    screen.print()
    page = Path("kubewake-report.html") if "://" in lake else Path(lake, "report.html").expanduser()
    report = opened.report(_free_report_path(page), findings)
    paragraph(screen, f"The report has each one's chart, timeline and evidence. Open it in a browser: {report}")


def _serve(lake: str, listen: str) -> None:
    import webbrowser

    from kubewake.web.access import parse_access

    def announce(url: str) -> None:
        print_address(url)
        if sys.stdout.isatty():
            # In a thread, since `open` may wait for the browser, which waits for this server.
            Thread(target=webbrowser.open, args=[url], daemon=True).start()

    access = parse_access(listen)
    with answering(Source(kubewake.demo(lake).path, lake_named_by="COMMANDLINE")) as answers:
        serve_pages(answers, access, listen, "warning", announce=announce)


def _free_report_path(page: Path) -> Path:
    """The user did not name this file, so only an earlier report of the demo may be overwritten."""
    numbers, chosen = count(2), page
    while chosen.is_symlink() or (chosen.exists() and not (chosen.is_file() and _TITLE in chosen.read_bytes())):
        chosen = page.with_stem(f"{page.stem}-{next(numbers)}")
    return chosen
