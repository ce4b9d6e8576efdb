"""Options that `serve` and `run --ui` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from kubewake.web.access import Access

DEFAULT_SQL_TIMEOUT = "20s"
DEFAULT_SQL_MEMORY = "512Mi"

PagesListenOption = Annotated[
    str,
    Option(
        "--listen",
        envvar="KUBEWAKE_LISTEN",
        metavar="HOST:PORT",
        help="Serve here, or at several addresses with commas between. Port 0 takes a free one, which is printed. "
        "Any host but loopback needs a token or --proxy-authenticates.",
    ),
]
_TokenFileOption = Annotated[
    Path | None,
    Option(
        "--token-file",
        envvar="KUBEWAKE_TOKEN_FILE",
        metavar="FILE",
        help="Holds the token that readers must give. Default: $KUBEWAKE_TOKEN.",
    ),
]
_ProxyAuthenticatesOption = Annotated[
    bool,
    Option(
        "--proxy-authenticates",
        envvar="KUBEWAKE_PROXY_AUTHENTICATES",
        help="Need no token on any address, since only a proxy that authenticates can reach it.",
    ),
]
_AllowHostOption = Annotated[
    list[str] | None,
    Option(
        "--allow-host",
        envvar="KUBEWAKE_ALLOW_HOST",
        metavar="NAME",
        help="Also answer to this host name, beside that of --external-url; repeatable.",
    ),
]
SqlTimeoutOption = Annotated[
    str,
    Option(
        "--sql-timeout", envvar="KUBEWAKE_SQL_TIMEOUT", metavar="DURATION", help="Stop a reader's query after this."
    ),
]
SqlMemoryOption = Annotated[
    str,
    Option("--sql-memory", envvar="KUBEWAKE_SQL_MEMORY", metavar="SIZE", help="The memory for each reader's query."),
]


@dataclass(frozen=True)
class AccessOptions:
    """Each field is an option of the command."""

    token_file: _TokenFileOption = None
    proxy_authenticates: _ProxyAuthenticatesOption = False
    allow_host: _AllowHostOption = None

    def parsed(self, listen: str, external_url: str | None = None) -> "Access":
        from kubewake.web.access import parse_access

        return parse_access(
            listen,
            token_file=self.token_file,
            proxy_authenticates=self.proxy_authenticates,
            external_url=external_url,
            allowed_hosts=self.allow_host or (),
        )
