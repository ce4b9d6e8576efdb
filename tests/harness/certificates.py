"""A throwaway TLS identity for servers on loopback."""

import subprocess

from tests.harness.programs import program


def self_signed(folder):
    """The paths of a new certificate for 127.0.0.1, which is its own authority, and of its key."""
    certificate, key = folder / "tls.crt", folder / "tls.key"
    options = "req -x509 -newkey rsa:2048 -nodes -days 7 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *options.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key
