"""`kubewake run`."""

from dataclasses import astuple
from functools import partial
from typing import Annotated

from typer import Option

from kubewake.cli import alert_options as alerting
from kubewake.cli import options
from kubewake.cli import service_options as shared
from kubewake.cli import web_options as web
from kubewake.cli.option_groups import option_group
from kubewake.cli.serve import answering, serve_pages
from kubewake.cli.source import Source
from kubewake.model.errors import InputError
from kubewake.model.observation import DEFAULT_CLUSTER


@option_group("access_options", web.AccessOptions)
def run(
    lake: options.LakeOption = options.DEFAULT_LAKE,
    cluster: options.ClusterName = DEFAULT_CLUSTER,
    kubeconfig: options.KubeconfigOption = None,
    context: options.ContextOption = None,
    namespace: options.NamespacesOption = None,
    kind: options.KindsOption = None,
    retain: options.RetainOption = None,
    retain_size: options.RetainSizeOption = None,
    flush_every: shared.FlushEveryOption = None,
    heartbeat: shared.HeartbeatOption = shared.DEFAULT_HEARTBEAT,
    config: options.ConfigOption = None,
    alertmanager: alerting.AlertmanagerOption = None,
    slack: alerting.SlackOption = None,
    webhook: alerting.WebhookOption = None,
    alert_on: alerting.AlertOnOption = alerting.Severity.warning,
    resolve_after: alerting.ResolveAfterOption = alerting.DEFAULT_RESOLVE_AFTER,
    interval: alerting.IntervalOption = alerting.DEFAULT_INTERVAL,
    external_url: alerting.ExternalUrlOption = None,
    ui: Annotated[
        bool, Option("--ui", envvar="KUBEWAKE_UI", help="Also serve the web pages and the JSON API at --listen.")
    ] = False,
    *,
    access_options: web.AccessOptions,
    sql_timeout: web.SqlTimeoutOption = web.DEFAULT_SQL_TIMEOUT,
    sql_memory: web.SqlMemoryOption = web.DEFAULT_SQL_MEMORY,
    listen: shared.ListenOption = shared.DEFAULT_LISTEN,
    log_level: shared.LogLevelOption = shared.LogLevel.info,
) -> None:
    """Record a cluster, find its incidents and alert on them, in one process with no broker, until stopped.

    Example: kubewake run --lake lake --cluster prod --retain 14d --alertmanager http://localhost:9093
    """
    from kubewake.service import run as service
    from kubewake.service.configured_kinds import configured_kinds
    from kubewake.service.intake import parse_flush_every
    from kubewake.service.process import serve
    from kubewake.service.settings import parse_following
    from kubewake.service.target import Target, parse_heartbeat
    from kubewake.service.upkeep import parse_retention

    main = partial(
        service.run,
        target=Target(cluster, kubeconfig, context, namespace or [], configured_kinds(kind, config)),
        lake=lake,
        retention=parse_retention(retain, retain_size),
        flush_every=parse_flush_every(flush_every),
        heartbeat=parse_heartbeat(heartbeat),
        following=parse_following(
            config=config,
            alertmanager=alertmanager,
            slack=slack,
            webhook=webhook,
            alert_on=alert_on.value,
            resolve_after=resolve_after,
            interval=interval,
            external_url=external_url,
        ),
    )
    if not ui:
        if any(astuple(access_options)):
            raise InputError("--token-file, --proxy-authenticates and --allow-host need --ui")
        serve(main, listen=listen, log_level=log_level)
        return
    access = access_options.parsed(listen, external_url)
    with answering(Source(lake, lake_named_by="COMMANDLINE"), None, config, sql_timeout, sql_memory) as answers:
        serve_pages(answers, access, listen, log_level, main=main)
