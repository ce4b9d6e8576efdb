"""Finds the API server and our credentials for it, in the places where kubectl looks."""

import asyncio
import logging
import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import yaml
from kubernetes.aio import config
from kubernetes.aio.client import Configuration

from kubewake.model.errors import InputError, ServiceError
from kubewake.model.times import now

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_REREAD_FILES = timedelta(minutes=1)  # the kubelet replaces a pod's token at least ten minutes before it expires
_RENEW_EARLY = timedelta(seconds=10)
_PLUGIN_SECONDS = 120  # long enough for someone to log in through a browser


@dataclass(frozen=True)
class Credentials:
    server: str
    tls: ssl.SSLContext
    authorization: str | None = field(repr=False)
    proxy: str | None = field(repr=False)
    tls_server_name: str | None
    context: str | None  # None inside a pod
    namespace: str  # the one that kubectl would use without -n
    renew_at: datetime | None  # None: good until the server refuses them


async def load_credentials(kubeconfig: Path | None, context: str | None) -> Credentials:
    named = str(kubeconfig) if kubeconfig else os.environ.get("KUBECONFIG")
    places = named or "~/.kube/config"
    if _any_exists(places):
        with _explained(f"the kubeconfig {places}"):
            return await _from_kubeconfig(places, context)
    if kubeconfig or context or not os.environ.get("KUBERNETES_SERVICE_HOST"):
        raise InputError(f"there is no kubeconfig at {places}; name one with --kubeconfig or $KUBECONFIG")
    with _explained("the pod's ServiceAccount"):
        return _from_pod()


def _any_exists(places: str) -> bool:
    return any(Path(place).expanduser().exists() for place in places.split(os.pathsep) if place)


async def _from_kubeconfig(places: str, context: str | None) -> Credentials:
    settings = Configuration()
    with _logged_errors() as errors:
        try:
            async with asyncio.timeout(_PLUGIN_SECONDS):
                loader = await config.load_kube_config(places, context, settings, persist_config=False)
        except TimeoutError:
            raise ServiceError(f"the credential plugin in {places} gave no answer in {_PLUGIN_SECONDS} s") from None
        except config.ConfigException as error:
            if context and f"with name {context} in" in str(error) and "/contexts list" in str(error):
                raise ValueError(f"it has no context named {context}; see `kubectl config get-contexts`") from None
            raise
    if errors:
        raise ServiceError(f"the credential plugin in {places} failed: {errors[0].getMessage()[:500]}")
    renew_at: datetime | None = now() + _REREAD_FILES
    if "exec" in (loader._user or ()):  # a plugin may be slow or may prompt, so it runs only when it must
        expiry = getattr(loader, "exec_plugin_expiry", None)
        renew_at = expiry - _RENEW_EARLY if expiry else None
    chosen = loader.current_context
    return _credentials(settings, chosen["name"], chosen["context"].get("namespace") or "default", renew_at)


def _from_pod() -> Credentials:
    settings = Configuration()
    config.load_incluster_config(settings, try_refresh_token=False)
    namespace = _POD_NAMESPACE.read_text().strip() if _POD_NAMESPACE.exists() else "default"
    return _credentials(settings, None, namespace, now() + _REREAD_FILES)


def _credentials(settings: Any, context: str | None, namespace: str, renew_at: datetime | None) -> Credentials:
    if not settings.host:
        raise ValueError("it names no server")
    tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # many clusters' authorities fail it, and kubectl accepts them
    if settings.cert_file:
        tls.load_cert_chain(settings.cert_file, settings.key_file)
    if not settings.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    server = settings.host if "://" in settings.host else f"https://{settings.host}"
    authorization = settings.api_key.get("BearerToken", "").strip() or None
    return Credentials(
        server.rstrip("/"), tls, authorization, settings.proxy, settings.tls_server_name, context, namespace, renew_at
    )


@contextmanager
def _explained(source: str) -> Iterator[None]:
    try:
        yield
    except yaml.YAMLError:
        raise InputError(f"cannot use {source}: it is not valid YAML") from None
    except (TypeError, AttributeError, KeyError):
        raise InputError(f"cannot use {source}: it lacks the clusters, contexts and users of a kubeconfig") from None
    except (config.ConfigException, OSError, ValueError) as error:
        # The loader names an entry by printing all of it, token included.
        raise InputError(f"cannot use {source}: {str(error).partition('/{')[0]}") from None


@contextmanager
def _logged_errors() -> Iterator[list[logging.LogRecord]]:
    """The loader only logs a plugin's failure, and goes on with no credentials."""
    logger, handler = logging.getLogger(config.kube_config.__name__), BufferingHandler(100)
    handler.setLevel(logging.ERROR)
    logger.addHandler(handler)
    logger.propagate = False
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
