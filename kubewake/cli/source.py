"""What a reading command reads: a lake, files, or a live cluster.

A command that is decorated with `@reads()` declares one parameter, `source: Source`, and gets all of the options that
choose a source. It then opens it with `with source.open(paths) as lake:`.
"""

import inspect
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

import kubewake
from kubewake.cli.import_files import CapturedAtOption, opened_files
from kubewake.cli.invocation import is_kubectl_plugin
from kubewake.cli.option_groups import Command
from kubewake.cli.options import DEFAULT_LAKE, ClusterFilter, LakeOption
from kubewake.model.errors import InputError

if TYPE_CHECKING:
    from kubewake import Lake

PathsArgument = Annotated[
    list[str] | None, Argument(metavar="PATH", help="Read these files or folders instead of a lake.")
]
NamespaceOption = Annotated[str | None, Option("--namespace", "-n", metavar="NAME", help="This namespace only.")]
AllNamespacesOption = Annotated[
    bool,
    Option("--all-namespaces", "-A", help="All namespaces, as by default. On a live cluster, fail if you may not."),
]
_LiveOption = Annotated[bool, Option("--live", help="Read the current context's cluster instead of a lake.")]
_ContextOption = Annotated[
    str | None, Option("--context", metavar="NAME", help="Read this context's cluster instead of a lake.")
]
_KubeconfigOption = Annotated[
    Path | None, Option("--kubeconfig", metavar="FILE", help="Read a cluster of this kubeconfig instead of a lake.")
]


@dataclass(frozen=True)
class Source:
    """Each field is an option of the command."""

    lake: LakeOption = DEFAULT_LAKE
    cluster: ClusterFilter = None
    live: _LiveOption = False
    kube_context: _ContextOption = None
    kubeconfig: _KubeconfigOption = None
    namespace: NamespaceOption = None
    all_namespaces: AllNamespacesOption = False
    captured_at: CapturedAtOption = None
    lake_named_by: str = "DEFAULT"  # or ENVIRONMENT or COMMANDLINE; the one field that is no option

    @property
    def names_cluster(self) -> bool:
        return bool(self.live or self.kube_context is not None or self.kubeconfig)

    def is_live(self, paths: Sequence[str] | None = None) -> bool:
        """Plain `kubewake` contacts a cluster only when asked to. A kubectl plugin is expected to, by default."""
        return self.names_cluster or (is_kubectl_plugin() and not paths and self.lake_named_by == "DEFAULT")

    @contextmanager
    def open(
        self, paths: Sequence[str] | None = None, *, namespace: str | None = None, config: Path | None = None
    ) -> Iterator["Lake"]:
        """Prints only to stderr. The lake of files or of a live cluster is deleted when the `with` block ends.

        It is not narrowed to `self.namespace`, since a cause may lie elsewhere: the command does that.
        `namespace` is one that an argument names, and `config` the TOML file that may name further kinds.
        """
        from kubewake.service.configured_kinds import configured_kinds

        namespace = self.namespace or namespace
        if paths and self.names_cluster:
            raise InputError(f"read either files ({paths[0][:80]}) or a live cluster, not both")
        if self.is_live(paths):
            with cleanup_on_termination(), self._open_cluster(namespace, configured_kinds(None, config)) as lake:
                yield lake
        elif paths:
            with (
                cleanup_on_termination(),
                opened_files(paths, self.cluster, namespace, self.captured_at, configured_kinds(None, config)) as lake,
            ):
                yield lake
        else:
            yield self._open_lake()

    def _open_lake(self) -> "Lake":
        if self.lake_named_by == "DEFAULT" and not Path(self.lake).exists():
            raise InputError(
                f"there is no lake at {Path(self.lake).absolute()}. Name one with --lake, "
                "or read a live cluster with --context NAME or --live"
            )
        return kubewake.open(self.lake, cluster=self.cluster)

    @contextmanager
    def _open_cluster(self, namespace: str | None, kinds: Sequence[str]) -> Iterator["Lake"]:
        from kubewake.cli.output import note
        from kubewake.service.logs import configure_logs

        configure_logs("error")
        with kubewake.open_cluster(
            self.kube_context,
            kubeconfig=self.kubeconfig,
            namespace=None if self.all_namespaces else namespace,
            all_namespaces=self.all_namespaces,
            cluster=self.cluster,
            kinds=kinds,
        ) as (lake, summary):
            for line in summary.lines():
                note(line)
            yield lake


def reads(*, files: bool = True) -> Callable[[Command], Command]:
    """Replaces the command's parameter `source` with the options that make up a `Source`."""
    left_out = ("lake_named_by",) if files else ("lake_named_by", "captured_at")
    options = [
        inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default, annotation=each.type)
        for each in fields(Source)
        if each.name not in left_out
    ]

    def decorate(command: Command) -> Command:
        own = [each.replace(kind=each.KEYWORD_ONLY) for each in inspect.signature(command).parameters.values()]
        own_context = next((each.name for each in own if each.annotation is Context), None)
        context = inspect.Parameter(own_context or "_context", inspect.Parameter.KEYWORD_ONLY, annotation=Context)

        @wraps(command)
        def with_source(**values: Any) -> None:
            invoked = values[context.name] if own_context else values.pop(context.name)
            given = {each.name: values.pop(each.name) for each in options}
            command(source=_checked(Source(**given, lake_named_by=invoked.get_parameter_source("lake").name)), **values)

        parameters = [context, *(each for each in own if each.name not in ("source", context.name)), *options]
        with_source.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_source.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_source

    return decorate


def _checked(source: Source) -> Source:
    if source.namespace and source.all_namespaces:
        raise InputError("give either -n NAME or -A, not both")
    if source.kube_context == "":  # an unset shell variable must not select the current context
        raise InputError("--context needs a name; --live reads the current context")
    if source.names_cluster and source.lake_named_by == "COMMANDLINE":
        raise InputError("read either --lake or a live cluster, not both; `kubewake snapshot` stores one in a lake")
    return source


@contextmanager
def cleanup_on_termination() -> Iterator[None]:
    """Treats SIGTERM like Ctrl-C, so that a cancelled CI job leaves no temporary lake."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        yield
