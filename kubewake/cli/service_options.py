"""Options of the long-running commands.

No variable here is named as Kubernetes names those of a Service (`KUBEWAKE_PORT`, `KUBEWAKE_SERVICE_HOST` ...).
"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

DEFAULT_LISTEN = "127.0.0.1:0"
DEFAULT_HEARTBEAT = "10s"
DEFAULT_TOPIC = "kubewake"


class LogLevel(StrEnum):
    debug = "debug"
    info = "info"
    warning = "warning"
    error = "error"


class Sasl(StrEnum):
    plain = "PLAIN"
    scram_sha_256 = "SCRAM-SHA-256"
    scram_sha_512 = "SCRAM-SHA-512"


ListenOption = Annotated[
    str,
    Option(
        "--listen",
        envvar="KUBEWAKE_LISTEN",
        metavar="HOST:PORT",
        help="Serve /healthz, /readyz and /metrics here. Port 0 takes a free one, which is logged.",
    ),
]
LogLevelOption = Annotated[LogLevel, Option("--log-level", envvar="KUBEWAKE_LOG_LEVEL", help="Log this and worse.")]
HeartbeatOption = Annotated[
    str,
    Option(
        "--heartbeat",
        envvar="KUBEWAKE_HEARTBEAT",
        metavar="DURATION",
        help="How often each watch is renewed, which proves that it has missed nothing.",
    ),
]
KafkaOption = Annotated[
    str, Option("--kafka", envvar="KUBEWAKE_KAFKA", metavar="HOSTS", help="Brokers, as host:port,host:port.")
]
TopicOption = Annotated[str, Option("--topic", envvar="KUBEWAKE_TOPIC", metavar="NAME", help="The Kafka topic.")]
KafkaTlsOption = Annotated[
    bool, Option("--kafka-tls", envvar="KUBEWAKE_KAFKA_TLS", help="Use TLS. --kafka-ca and --kafka-cert imply it.")
]
KafkaCaOption = Annotated[
    Path | None,
    Option("--kafka-ca", envvar="KUBEWAKE_KAFKA_CA", metavar="FILE", help="Trust this authority, not the system's."),
]
KafkaCertOption = Annotated[
    Path | None, Option("--kafka-cert", envvar="KUBEWAKE_KAFKA_CERT", metavar="FILE", help="A client certificate.")
]
KafkaKeyOption = Annotated[
    Path | None, Option("--kafka-key", envvar="KUBEWAKE_KAFKA_KEY", metavar="FILE", help="The certificate's key.")
]
KafkaSaslOption = Annotated[
    Sasl | None,
    Option("--kafka-sasl", envvar="KUBEWAKE_KAFKA_SASL", case_sensitive=False, help="Log in with this mechanism."),
]
KafkaUsernameOption = Annotated[
    str | None, Option("--kafka-username", envvar="KUBEWAKE_KAFKA_USERNAME", metavar="NAME", help="The SASL user.")
]
KafkaPasswordFileOption = Annotated[
    Path | None,
    Option(
        "--kafka-password-file",
        envvar="KUBEWAKE_KAFKA_PASSWORD_FILE",
        metavar="FILE",
        help="Holds the SASL password. Default: $KUBEWAKE_KAFKA_PASSWORD.",
    ),
]
