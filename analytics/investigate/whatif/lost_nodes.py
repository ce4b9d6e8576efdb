"""The nodes that `--without` names."""

from collections.abc import Iterable
from difflib import get_close_matches

from kubewake.analytics.diagnosis.scheduling.node_set import NodeSet
from kubewake.analytics.findings.wording import listing
from kubewake.model.errors import InputError
from kubewake.model.text import alternatives


def nodes_named(nodes: NodeSet, name: str) -> frozenset[str]:
    """`name` is a node's, or `LABEL=VALUE`, or several of those with commas, which must all hold as in `kubectl -l`."""
    if "=" not in name:
        node = name.removeprefix("node/").removeprefix("nodes/")
        if node not in nodes.all:
            raise InputError(f"there is no node {node!r} in the data{_nearest(node, nodes.names)}")
        return frozenset([node])
    found = nodes.all
    for key, _, value in (each.strip().replace("==", "=").partition("=") for each in name.split(",")):
        if key.endswith("!") or not key:
            raise InputError(f"name the nodes as NODE or LABEL=VALUE, not {name!r}")
        if not (values := nodes.domains(key)):
            keys = sorted({each for node in nodes.by_name.values() for each in node.labels})
            raise InputError(f"no node has the label {key!r}{_nearest(key, keys)}")
        if value not in values:
            raise InputError(f"no node has {key}={value}{_nearest(value, sorted(values))}")
        found &= values[value]
    if not found:
        raise InputError(f"no node has all of {name}")
    return found


def _nearest(word: str, known: Iterable[str]) -> str:
    names = list(known)
    close = [each for each in names if word and word in each][:3] or get_close_matches(word, names)
    return (
        f"; did you mean {alternatives(close)}?"
        if close
        else f"; there {'is' if len(names) == 1 else 'are'} {listing(names, 6)}"
    )
