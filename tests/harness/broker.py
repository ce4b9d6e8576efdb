"""A real Apache Kafka broker on loopback: one node in KRaft mode."""

import base64
import secrets
import subprocess

from tests.harness.processes import Service, free_port, wait_for
from tests.harness.programs import kafka_classpath, program

# A broker that lives for minutes gains more from a quick start than from optimised code.
JVM_FLAGS = ["-Xmx512m", "-Xmn64m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
JVM_FLAGS += ["-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"]
_SCRAM = ("SCRAM-SHA-256", "SCRAM-SHA-512")
_AUTHORITY = "basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign"
_CHAIN = [
    ("root", None, _AUTHORITY),
    ("intermediate", "root", _AUTHORITY),
    ("server", "intermediate", "subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"),
]
_STARTED = "Kafka Server started"


class Broker(Service):
    """`address` is its plaintext listener. With `secure`, `addresses` also has SSL, SASL_PLAINTEXT and SASL_SSL.

    Those trust `certificate`, and accept `username` and `password` by PLAIN and by both SCRAM mechanisms. By
    OAUTHBEARER they accept an unsigned JWT that has not expired. `certificate` is the root above `intermediate.crt`.
    """

    def __init__(self, *, secure=False, properties=None):
        protocols = ["PLAINTEXT", *(["SSL", "SASL_PLAINTEXT", "SASL_SSL"] if secure else [])]
        self.addresses = {protocol: f"127.0.0.1:{free_port()}" for protocol in protocols}
        self.address = self.addresses["PLAINTEXT"]
        self.username, self.password = "kubewake", secrets.token_hex(12)
        self._secure, self._overrides = secure, properties or {}

    def _launch(self):
        java = [program("java"), *JVM_FLAGS, "-cp", kafka_classpath()]
        properties = self._properties() | (self._security_properties() if self._secure else {}) | self._overrides
        (self.folder / "server.properties").write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        cluster_id = base64.urlsafe_b64encode(secrets.token_bytes(16)).decode().rstrip("=")
        users = [f"--add-scram={each}=[name={self.username},password={self.password}]" for each in _SCRAM]
        options = [f"--cluster-id={cluster_id}", "--config=server.properties", *(users if self._secure else [])]
        done = subprocess.run(
            [*java, "kafka.tools.StorageTool", "format", *options],
            cwd=self.folder,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, f"could not format Kafka's storage\n{done.stdout}{done.stderr}"
        self.process = self._spawn("kafka", [*java, "kafka.Kafka", "server.properties"])
        self._wait_for_start(1)

    def _properties(self):
        controller = f"127.0.0.1:{free_port()}"
        listeners = ",".join(f"{protocol}://{address}" for protocol, address in self.addresses.items())
        protocols = ",".join(f"{protocol}:{protocol}" for protocol in self.addresses)
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": self.folder / "data",
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": f"{protocols},CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "PLAINTEXT",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 2**21,
            # An idle broker otherwise wakes two dozen threads, and writes to its metadata log, several times a second.
            "num.network.threads": 1,
            "num.io.threads": 2,
            "metadata.max.idle.interval.ms": 0,
            # After a kill, the broker cannot register again until its old session has run out.
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,
        }

    def _security_properties(self):
        self.certificate, intermediate, server = (self._issue(*each) for each in _CHAIN)
        pems = [server.with_suffix(".key"), server, intermediate]
        (self.folder / "keystore.pem").write_text("".join(each.read_text() for each in pems))
        modules = "org.apache.kafka.common.security"
        logins = {"plain": f'{modules}.plain.PlainLoginModule required user_{self.username}="{self.password}";'}
        logins |= {mechanism.lower(): f"{modules}.scram.ScramLoginModule required;" for mechanism in _SCRAM}
        logins["oauthbearer"] = f"{modules}.oauthbearer.OAuthBearerLoginModule required;"
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.folder / "keystore.pem",
            "sasl.enabled.mechanisms": ",".join(["PLAIN", "OAUTHBEARER", *_SCRAM]),
            # Makes the broker close a connection once its token has expired.
            "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms": 3_600_000,
        } | {
            f"listener.name.{listener}.{mechanism}.sasl.jaas.config": login
            for listener in ("sasl_plaintext", "sasl_ssl")
            for mechanism, login in logins.items()
        }

    def _issue(self, name, issuer, extension):
        options = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 7 -addext {extension}"
        files = f"-subj /CN={name} -keyout {name}.key -out {name}.crt"
        signer = f"-CA {issuer}.crt -CAkey {issuer}.key" if issuer else ""
        command = [program("openssl"), *f"{options} {files} {signer}".split()]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        return self.folder / f"{name}.crt"

    def _wait_for_start(self, nth):
        process = self.process
        wait_for(lambda: process.output().count(_STARTED) >= nth, "Kafka", 120, interval=0.1, alive=[process])

    def start(self):
        starts = self.process.output().count(_STARTED)
        self.process.start()
        self._wait_for_start(starts + 1)

    def stop(self):
        self.process.stop(60)

    def kill(self):
        self.process.kill()

    def restart(self, *, graceful=False):
        if graceful:
            self.stop()
        self.kill()
        self.start()
