"""`kubewake sql`."""

from typing import Annotated

from typer import Argument

import kubewake
from kubewake.cli.options import DEFAULT_LAKE, ClusterFilter, Format, FormatOption, LakeOption, SinceOption, UntilOption


def sql(
    query: Annotated[str, Argument(help="DuckDB SQL over the lake's views.")],
    lake: LakeOption = DEFAULT_LAKE,
    cluster: ClusterFilter = None,
    since: SinceOption = None,
    until: UntilOption = None,
    output: FormatOption = Format.table,
) -> None:
    """Query the lake.

    Example: kubewake sql "select namespace, count(*) from pods group by all"
    """
    from kubewake.cli.output import print_rows

    frame = kubewake.open(lake, cluster=cluster).sql(query, since=since, until=until)
    print_rows(frame.columns, frame.iter_rows(), output)
