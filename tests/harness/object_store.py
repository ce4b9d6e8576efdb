"""A real S3 service on loopback: SeaweedFS."""

import contextlib
import json
import secrets

from tests.harness.environment import child_environment
from tests.harness.processes import Service, accepts_connections, free_port, wait_for
from tests.harness.programs import program

FIRST_BUCKET = "first"  # SeaweedFS takes no write to another until 14 s after its start
_KEY, _SECRET, _REGION = "test-key", "test-secret", "us-east-1"


class ObjectStore(Service):
    """`env` holds the variables that point an S3 client at it."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": _KEY,
            "AWS_SECRET_ACCESS_KEY": _SECRET,
            "AWS_REGION": _REGION,
            "AWS_DEFAULT_REGION": _REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def _launch(self):
        identity = {"name": "test", "credentials": [{"accessKey": _KEY, "secretKey": _SECRET}], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        # Left alone, each gRPC port is its HTTP port plus 10,000, which may be taken.
        ports = ["master.port", "volume.port", "filer.port"]
        ports += [f"{server}.port.grpc" for server in ("master", "volume", "filer", "s3")]
        command = [
            program("weed"),
            "server",
            f"-dir={self.folder}",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=256",
            "-master.peers=none",
            "-master.electionTimeout=200ms",
            "-master.heartbeatInterval=50ms",
            "-volume.max=1000",
            "-volume.minFreeSpace=0",
            "-volume.preStopSeconds=0",
            f"-filer.localSocket={self.folder}/filer.sock",
            "-s3",
            "-s3.config=s3.json",
            f"-s3.port={self.port}",
            "-s3.port.iceberg=0",
            f"-s3.localSocket={self.folder}/s3.sock",
            *(f"-{name}={free_port()}" for name in ports),
        ]
        self.process = self._spawn("seaweedfs", command, child_environment({"HOME": self.folder}))
        self._wait_until_writable()

    def client(self):
        """A botocore client, for looking at the store by another road than the code under test."""
        import botocore.config
        import botocore.session

        config = botocore.config.Config(retries={"total_max_attempts": 1})
        keys = {"aws_access_key_id": _KEY, "aws_secret_access_key": _SECRET}
        return botocore.session.Session().create_client("s3", _REGION, endpoint_url=self.url, config=config, **keys)

    def bucket(self):
        """The name of a new, empty bucket."""
        name = f"test-{secrets.token_hex(4)}"
        self.client().create_bucket(Bucket=name)
        return name

    def _wait_until_writable(self):
        client = self.client()

        def writable():
            with contextlib.suppress(client.exceptions.ClientError):
                client.create_bucket(Bucket=FIRST_BUCKET)
            with contextlib.suppress(client.exceptions.ClientError):
                return client.put_object(Bucket=FIRST_BUCKET, Key="probe", Body=bytes(4096))

        wait_for(lambda: accepts_connections(self.port) and writable(), "SeaweedFS", 90, alive=[self.process])

    def start(self):
        self.process.start()
        self._wait_until_writable()

    def kill(self):
        self.process.kill()

    def restart(self):
        self.kill()
        self.start()
