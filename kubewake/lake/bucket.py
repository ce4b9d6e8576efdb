"""The S3 requests of a lake. A key counts as absent only when the store itself answers NoSuchKey."""

import base64
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import botocore.config
from botocore import exceptions
from botocore.utils import parse_timestamp

from kubewake.lake.bucket_credentials import ROLE_VARIABLE, NoCredentials, advice_on_keys, signed_in_session
from kubewake.lake.store import StorageError
from kubewake.model.errors import InputError

# With three attempts, a store that refuses connections is reported in seconds, and a silent one within a minute.
CONNECT_SECONDS, SILENCE_SECONDS = 5, 15
_KEYS_PER_DELETE = 1000  # S3's limit

_REFUSALS = {
    "NoSuchBucket": "has no bucket named {bucket}; create it first",
    "InvalidAccessKeyId": "does not know the access key; {advice}",
    "SignatureDoesNotMatch": "rejects the secret key; {advice}",
    "ExpiredToken": "says that the credentials have expired",
    "RequestTimeTooSkewed": "says that this machine's clock is wrong",
    "AccessDenied": "denies {operation} in the bucket {bucket} to these credentials",
}


class Stored(NamedTuple):
    path: str  # below the bucket
    size: int
    modified: float
    etag: str


class Bucket:
    def __init__(self, name: str, lake: str) -> None:
        self.name, self._lake = name, lake
        settings = tuple(sorted(item for item in os.environ.items() if item[0].startswith(("AWS_", ROLE_VARIABLE))))
        try:
            self._client, self._advice = _client(os.getpid(), settings)
        except NoCredentials as error:
            raise StorageError(f"cannot use the lake {lake}: {error}") from None
        except (exceptions.BotoCoreError, ValueError) as error:
            raise InputError(f"cannot use the lake {lake} with these AWS settings: {error}") from None
        self.endpoint: str = self._client.meta.endpoint_url

    def folders(self, prefix: str) -> list[str]:
        pages = self._pages(Prefix=prefix, Delimiter="/")
        return [each["Prefix"][len(prefix) : -1] for page in pages for each in page.get("CommonPrefixes", ())]

    def objects(self, prefix: str) -> list[Stored]:
        return [
            Stored(each["Key"], each["Size"], each["LastModified"].timestamp(), each["ETag"])
            for page in self._pages(Prefix=prefix)
            for each in page.get("Contents", ())
            if not each["Key"].endswith("/")  # a web console's placeholder for a folder
        ]

    def _pages(self, **query: str) -> list[dict[str, Any]]:
        with self._errors():
            pages = list(self._client.get_paginator("list_objects_v2").paginate(Bucket=self.name, **query))
        # botocore reads any page of XML or HTML, such as a proxy's, as an empty listing.
        if not all("IsTruncated" in page for page in pages):
            raise StorageError(f"cannot use the lake {self._lake}: {self.endpoint} does not answer as S3 does")
        return pages

    def get(self, path: str, span: range | None = None) -> bytes:
        """Raises FileNotFoundError if there is no such object."""
        part = {"Range": f"bytes={span.start}-{span.stop - 1}"} if span else {}
        with self._errors(absent=path):
            reply = self._client.get_object(Bucket=self.name, Key=path, **part)
            content: bytes = reply["Body"].read()
        if "ETag" not in reply or (span and len(content) != len(span)):
            raise StorageError(f"cannot use the lake {self._lake}: {self.endpoint} does not answer as S3 does")
        return content

    def put(self, path: str, source: Path) -> None:
        """Uploads in one request, since a killed multipart upload would leave parts behind that are billed."""
        with source.open("rb") as body:
            digest = hashlib.file_digest(body, lambda: hashlib.md5(usedforsecurity=False)).digest()
            body.seek(0)
            with self._errors():
                self._client.put_object(
                    Bucket=self.name, Key=path, Body=body, ContentMD5=base64.b64encode(digest).decode()
                )

    def copy(self, path: str, target: str) -> None:
        with self._errors():
            self._client.copy_object(Bucket=self.name, Key=target, CopySource={"Bucket": self.name, "Key": path})

    def delete(self, path: str) -> None:
        """Raises FileNotFoundError, with some stores, if there is no such object."""
        with self._errors(absent=path):
            self._client.delete_object(Bucket=self.name, Key=path)

    def delete_in_batches(self, paths: list[str]) -> list[str]:
        """Returns the paths that the store did not confirm. A failure is no error, since some stores lack this call."""
        confirmed: set[str] = set()
        with suppress(StorageError), self._errors():
            for start in range(0, len(paths), _KEYS_PER_DELETE):
                objects = [{"Key": path} for path in paths[start : start + _KEYS_PER_DELETE]]
                reply = self._client.delete_objects(Bucket=self.name, Delete={"Objects": objects})
                confirmed.update(each["Key"] for each in reply.get("Deleted", ()))
        return [path for path in paths if path not in confirmed]

    @contextmanager
    def _errors(self, absent: str | None = None) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # botocore's, its parsers' and urllib3's share no narrower base
            if absent and isinstance(error, exceptions.ClientError) and _code(error) == "NoSuchKey":
                raise FileNotFoundError(f"s3://{self.name}/{absent}") from None
            raise StorageError(f"cannot use the lake {self._lake}: {self._cause(error)}") from error

    def _cause(self, error: Exception) -> str:
        if isinstance(error, exceptions.SSLError):
            return f"no trusted TLS connection to {self.endpoint} ({error.kwargs['error']}); see AWS_CA_BUNDLE"
        if isinstance(error, exceptions.ReadTimeoutError):
            return f"{self.endpoint} was silent for {SILENCE_SECONDS} s"
        if isinstance(error, exceptions.ProxyConnectionError):
            return f"the proxy for {self.endpoint} does not answer"
        if isinstance(error, exceptions.ConnectionError):
            return f"cannot connect to {self.endpoint}"
        if isinstance(error, exceptions.HTTPClientError | exceptions.IncompleteReadError):
            return f"the connection to {self.endpoint} broke"
        if isinstance(error, exceptions.ClientError):
            if refusal := _REFUSALS.get(_code(error)):
                cause = refusal.format(bucket=self.name, operation=error.operation_name, advice=self._advice)
                return f"{self.endpoint} {cause}"
            return f"{self.endpoint} answered {_code(error)}: {error.response.get('Error', {}).get('Message')}"
        return " ".join(str(error).split())[:200]


def _code(error: Any) -> str:
    return str(error.response.get("Error", {}).get("Code"))


@lru_cache(maxsize=4)
def _client(_process: int, _settings: object) -> tuple[Any, str]:
    """A client, and what to advise if its keys are refused.

    A client is slow to make and keeps connections, so threads share one. The cache is keyed by process id, since a
    forked process must not share it. Missing credentials raise, so the next call looks again.
    """
    config = botocore.config.Config(
        connect_timeout=CONNECT_SECONDS,
        read_timeout=SILENCE_SECONDS,
        retries={"mode": "standard"},
        max_pool_connections=96,
        tcp_keepalive=True,
        # botocore would build a user agent and check the arguments' types anew for each request.
        user_agent="kubewake",
        parameter_validation=False,
        # Many stores other than AWS's reject the newer checksums. All of them check Content-MD5.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    session = signed_in_session()
    session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_parse_time)
    client = session.create_client("s3", config=config)
    client.meta.events.register("before-sign.s3.DeleteObjects", _add_md5)
    return client, advice_on_keys(session)


def _parse_time(text: str) -> datetime:
    """botocore's own parser takes most of the time of a listing, whose times are all ISO 8601."""
    parsed: datetime = datetime.fromisoformat(text) if text.endswith("Z") else parse_timestamp(text)
    return parsed


def _add_md5(request: Any, **_: object) -> None:
    digest = hashlib.md5(request.body, usedforsecurity=False).digest()
    del request.headers["Content-MD5"]  # a retry signs the same request again
    request.headers["Content-MD5"] = base64.b64encode(digest).decode()
