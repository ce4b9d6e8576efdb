"""A real Kubernetes control plane on loopback: etcd, the API server, the scheduler and the controller manager."""

import itertools
import json
import secrets
import subprocess

from tests.harness.api import UNREACHABLE, Api, ApiError, path_of
from tests.harness.certificates import self_signed
from tests.harness.environment import child_environment
from tests.harness.manifests import manifest, tekton_definition
from tests.harness.processes import Service, accepts_connections, free_port, wait_for
from tests.harness.programs import program

_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    # Only the response holds a pod's uid and its generated name.
    "rules": [{"level": "RequestResponse", "verbs": ["create", "delete"], "resources": [{"resources": ["pods"]}]}],
}
_CLIENT_FLAGS = ["--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000"]
# A dead node is noticed in seconds, and any number of them are tainted at once.
_QUICK_NODE_CONTROLLER = [
    "--node-monitor-period=500ms",
    "--node-eviction-rate=100",
    "--secondary-node-eviction-rate=100",
    "--large-cluster-size-threshold=0",
]


class ControlPlane(Service):
    """Flags given here come last, so they override the harness's own."""

    def __init__(
        self,
        *,
        scheduler=True,
        controllers=True,
        audit=False,
        node_grace_seconds=6,
        api_flags=(),
        scheduler_flags=(),
        controller_flags=(),
    ):
        self.has_scheduler, self.has_controllers, self._audit = scheduler, controllers, audit
        self.node_grace_seconds = node_grace_seconds
        self._api_flags, self._scheduler_flags, self._controller_flags = api_flags, scheduler_flags, controller_flags
        self.port, self._etcd_port = free_port(), free_port()
        self.url, self._etcd_url = f"https://127.0.0.1:{self.port}", f"http://127.0.0.1:{self._etcd_port}"
        self.token = secrets.token_hex(16)
        self._serial = itertools.count(1)

    def _launch(self):
        self.certificate, self.key = self_signed(self.folder)
        self.kubeconfig = self.write_kubeconfig()
        self.api = Api(self.port, self.certificate, self.token)
        self.etcd = self._spawn("etcd", self._etcd_command())
        wait_for(lambda: accepts_connections(self._etcd_port), "etcd", alive=[self.etcd])
        self.api_server = self._spawn("kube-apiserver", self._api_server_command())
        self._wait_until_ready()
        client_flags = [f"--kubeconfig={self.kubeconfig}", *_CLIENT_FLAGS]
        if self.has_scheduler:
            command = [program("kube-scheduler"), *client_flags, *self._scheduler_flags]
            self.scheduler = self._spawn("kube-scheduler", command)
        if self.has_controllers:
            command = [
                program("kube-controller-manager"),
                *client_flags,
                *_QUICK_NODE_CONTROLLER,
                f"--node-monitor-grace-period={self.node_grace_seconds}s",
                f"--service-account-private-key-file={self.key}",
                f"--root-ca-file={self.certificate}",
                "--flex-volume-plugin-dir=flexvolume",
                *self._controller_flags,
            ]
            self.controller_manager = self._spawn("kube-controller-manager", command)

    def _etcd_command(self):
        peer = f"http://127.0.0.1:{free_port()}"
        return [
            program("etcd"),
            "--data-dir=etcd",
            "--unsafe-no-fsync",  # only a crash of the machine would lose a write
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        ]

    def _api_server_command(self):
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        (self.folder / "audit-policy.json").write_text(json.dumps(_AUDIT_POLICY))
        audit = ["--audit-policy-file=audit-policy.json", "--audit-log-path=audit.ndjson", "--audit-log-maxsize=4000"]
        return [
            program("kube-apiserver"),
            f"--etcd-servers={self._etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--shutdown-watch-termination-grace-period=1s",
            "--enable-priority-and-fairness=false",  # a sixth of its CPU time, and no test overloads it
            *(audit if self._audit else []),
            *self._api_flags,
        ]

    def _wait_until_ready(self):
        wait_for(lambda: self._serves("/readyz"), "the API server", 120, interval=0.1, alive=[self.api_server])

    def _serves(self, path):
        try:
            return bool(self.api.request("GET", path))
        except (ApiError, *UNREACHABLE):
            return False

    def kill_api_server(self):
        self.api_server.kill()

    def start_api_server(self):
        self.api_server.start()
        self._wait_until_ready()

    def restart_api_server(self, *, graceful=False):
        """Its watch cache starts empty, so a watch from an earlier version of a cached kind is then answered 410."""
        if graceful:
            self.api_server.stop(90)
        self.kill_api_server()
        self.start_api_server()

    def compact(self):
        """Drops etcd's history up to now. That is enough to expire Events, which have no watch cache."""
        # A compaction keeps the revision that it names, and a watch resumes from one past its own: so write two more.
        for _ in range(2):
            marker = self.api.create(manifest("Lease", f"compaction-{next(self._serial)}"), "kube-system")
        revision = marker["metadata"]["resourceVersion"]
        self._run([program("etcdctl"), f"--endpoints={self._etcd_url}", "compact", "--physical", revision])

    def expire_resource_versions(self):
        """Makes every resourceVersion handed out so far too old to watch from."""
        self.compact()
        self.restart_api_server()

    def namespace(self, name=None, *, labels=None):
        """The name of a new namespace that is ready for pods."""
        name = name or f"test-{next(self._serial)}"
        self.api.create(manifest("Namespace", name, labels=labels))
        if not self.has_controllers:
            self.api.create(manifest("ServiceAccount", "default"), name)
        wait_for(lambda: self.api.get("ServiceAccount", "default", name), "its account", 60, alive=self._processes)
        return name

    def install_tekton(self):
        """Defines PipelineRuns and TaskRuns. No Tekton controller runs."""
        for kind in ("PipelineRun", "TaskRun"):
            if not self._serves(path_of(kind)):
                self.api.create(tekton_definition(kind))
        wait_for(lambda: self._serves(path_of("PipelineRun")) and self._serves(path_of("TaskRun")), "Tekton's kinds")

    def write_kubeconfig(self, *, user=None, server=None, namespace=None):
        """The path of a new kubeconfig: the administrator's, unless `user` holds other credentials."""
        cluster = {"server": server or self.url, "certificate-authority": str(self.certificate)}
        context = {"cluster": "test", "user": "test"} | ({"namespace": namespace} if namespace else {})
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self.token} if user is None else user}],
            "contexts": [{"name": "test", "context": context}],
        }
        path = self.folder / f"kubeconfig-{next(self._serial)}"
        path.touch(0o600)
        path.write_text(json.dumps(config))
        return path

    def bind_role(self, account, namespace, role, kind="Role"):
        """Gives a ServiceAccount a role that allows it to list pods, and returns once that is in force."""
        subjects = [{"kind": "ServiceAccount", "name": account, "namespace": namespace}]
        reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": role}
        self.api.create(manifest("RoleBinding", role, subjects=subjects, roleRef=reference), namespace)
        asked = {"verb": "list", "resource": "pods", "namespace": namespace}
        review = {"spec": {"user": f"system:serviceaccount:{namespace}:{account}", "resourceAttributes": asked}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_for(lambda: self.api.request("POST", path, review)["status"]["allowed"], "the role to apply", 60)

    def service_account_token(self, name, namespace):
        request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}}
        return self.api.request("POST", path_of("ServiceAccount", name, namespace, "token"), request)["status"]["token"]

    def service_account_kubeconfig(self, name, namespace):
        return self.write_kubeconfig(user={"token": self.service_account_token(name, namespace)})

    def audited_pods(self, verb="create", namespace=None):
        """The metadata of each pod whose create or delete succeeded, by uid, from the API server's audit log."""
        pods = {}
        for line in (self.folder / "audit.ndjson").read_text().splitlines(keepends=True):
            entry = json.loads(line) if line.endswith("\n") else {}
            reply = entry.get("responseObject") or {}
            if entry.get("verb") == verb and reply.get("kind") == "Pod" and "dryRun" not in entry["requestURI"]:
                pods[reply["metadata"]["uid"]] = reply["metadata"]
        return {uid: pod for uid, pod in pods.items() if namespace in (None, pod["namespace"])}

    def kubectl(self, *arguments, stdin=""):
        return self._run([program("kubectl"), f"--kubeconfig={self.kubeconfig}", *arguments], stdin)

    def helm(self, *arguments, stdin=""):
        return self._run([program("helm"), f"--kubeconfig={self.kubeconfig}", *arguments], stdin)

    def _run(self, command, stdin=""):
        env = child_environment({"HOME": self.folder})
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=env, timeout=120, check=False)
        assert done.returncode == 0, f"{command} exited {done.returncode}\n{done.stderr}"
        return done.stdout
