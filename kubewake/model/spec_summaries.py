"""What queries need from a spec, as short values. Decompressing and parsing every version's JSON is far slower."""

import re
import zlib

from kubewake.model.objects.pod import PodSpec

_NODE_NAME = re.compile(rb'"nodeName":"[^"]*"')
_TOKEN_VOLUME = re.compile(rb'"name":"kube-api-access-\w+"')


def spec_hash(spec_json: bytes) -> int:
    return zlib.crc32(spec_json)


def pod_spec_hash(spec_json: bytes) -> int:
    """Leaves out the two names that Kubernetes gives each pod, so that a pod's binding to a node is no edit."""
    # A pattern that began with the optional comma would be searched for several times more slowly.
    unplaced = b"".join(part.removesuffix(b",") for part in _NODE_NAME.split(spec_json))
    return spec_hash(_TOKEN_VOLUME.sub(b"", unplaced))


def declared_ports(spec: PodSpec) -> str:
    """The containers' ports by number and by name, as `8080/TCP,http/TCP`."""
    return ",".join(
        f"{key}/{port.protocol or 'TCP'}"
        for container in spec.containers or ()
        for port in container.ports or ()
        for key in (port.container_port, port.name)
        if key is not None
    )
