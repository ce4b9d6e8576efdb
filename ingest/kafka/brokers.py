"""Where the brokers are, how to log in, and why that failed."""

import asyncio
import os
import re
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import KafkaError
from aiokafka.protocol.metadata import MetadataRequest

from kubewake.model.errors import InputError, ServiceError

CLUSTER_UID_HEADER = "kubewake-cluster-uid"
LARGEST_MESSAGE = 8 * 2**20  # etcd takes objects of about 1.5 MB, whose JSON can be several times that
PATIENCE_SECONDS = 10
FAILURES = (KafkaError, OSError, TimeoutError)

_PASSWORD_VARIABLE = "KUBEWAKE_KAFKA_PASSWORD"
_HOST = re.compile(r"([\w.-]+|\[[0-9a-fA-F:.]+\])(?::([0-9]{1,5}))?", re.ASCII)
_TOPIC = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}")


@dataclass(frozen=True)
class Brokers:
    hosts: str
    topic: str
    tls: bool = False
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None
    sasl: str | None = None
    username: str | None = None
    password_file: Path | None = None

    def __post_init__(self) -> None:
        for host in self.hosts.split(","):
            if not (match := _HOST.fullmatch(host.strip())) or int(match[2] or 0) >= 2**16:
                raise InputError("--kafka takes host:port, or several with commas between")  # a URL may hold a password
        if not _TOPIC.fullmatch(self.topic):
            raise InputError(f"{self.topic[:80]!r} cannot name a topic: use letters, digits, '.', '_' and '-'")
        if bool(self.sasl) != bool(self.username):
            raise InputError("--kafka-sasl and --kafka-username go together")
        if self.key and not self.cert:
            raise InputError("--kafka-key needs --kafka-cert")
        self._security()

    def options(self) -> dict[str, Any]:
        """For any of the clients. Files are read each time, so a rotated secret is used from the next client on."""
        try:
            security = self._security()
        except InputError as error:  # they were there at the start
            raise ServiceError(str(error)) from None
        hosts = [host.strip() for host in self.hosts.split(",")]
        return {"bootstrap_servers": hosts, "client_id": "kubewake", **security}

    def _security(self) -> dict[str, Any]:
        tls = self._tls_context() if self.tls or self.ca or self.cert else None
        protocol = ("SASL_" if self.sasl else "") + ("SSL" if tls else "PLAINTEXT")
        login = {"sasl_mechanism": self.sasl, "sasl_plain_username": self.username} if self.sasl else {}
        password = {"sasl_plain_password": self._password()} if self.sasl else {}
        return {"security_protocol": protocol, "ssl_context": tls, **login, **password}

    def _tls_context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca)
        except OSError as error:
            raise InputError(f"cannot use --kafka-ca {self.ca}: {error.strerror}") from None
        try:
            if self.cert:
                context.load_cert_chain(self.cert, self.key, password="")  # or OpenSSL would prompt
        except OSError as error:
            raise InputError(f"cannot use --kafka-cert {self.cert} with its key: {error.strerror}") from None
        return context

    def _password(self) -> str:
        if not self.password_file:
            if not os.environ.get(_PASSWORD_VARIABLE):
                raise InputError(f"--kafka-sasl needs a password, in --kafka-password-file or ${_PASSWORD_VARIABLE}")
            return os.environ[_PASSWORD_VARIABLE]
        try:
            return self.password_file.read_text().rstrip("\r\n")
        except (OSError, UnicodeDecodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not text"
            raise InputError(f"cannot read --kafka-password-file {self.password_file}: {cause}") from None

    @asynccontextmanager
    async def patiently(self) -> AsyncIterator[None]:
        """The client retries some requests for ever. Here they end in a ServiceError that names the cause."""
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                yield
        except FAILURES as error:
            raise ServiceError(f"cannot use Kafka at {self.hosts}: {await self._why(error)}") from None

    @asynccontextmanager
    async def admin(self) -> AsyncIterator[Any]:
        client = AIOKafkaAdminClient(**self.options())
        try:
            async with self.patiently():
                await client.start()
                yield client
        finally:
            await client.close()

    async def check(self) -> None:
        async with self.admin() as admin:
            await admin.list_topics()

    async def _why(self, error: Exception) -> str:
        """The client only logs why it could not connect, so we try once ourselves."""
        options = self.options()
        for host, port, _ in collect_hosts(options.pop("bootstrap_servers"), randomize=False)[:1]:
            try:
                async with asyncio.timeout(2):
                    connection = await create_conn(host, port, **options)
                    try:
                        await connection.send(MetadataRequest([]))
                    finally:
                        connection.close()
            except FAILURES as first_hand:
                error = first_hand
        return describe(error)


def describe(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "it does not answer"
    if isinstance(error, ConnectionRefusedError):
        return "connection refused"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); see --kafka-ca"
    if isinstance(error, ConnectionError | ssl.SSLError) or "closed" in str(error):
        return "it closed the connection; if it is up, check --kafka-tls and --kafka-sasl against its listener"
    return str(error) or type(error).__name__
