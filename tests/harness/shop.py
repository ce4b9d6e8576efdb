"""A namespace on the shared control plane, in which tests deploy workloads and break them."""

from tests.harness.kubelet import behave
from tests.harness.processes import wait_for

GOOD, BAD = "images.example/main:1", "images.example/main:2"


class Shop:
    """It has a node of its own. `kubeconfig` is that of a developer with the role `view` in this namespace alone."""

    def __init__(self, control_plane, kubelet):
        self.api, self._kubelet, self.name = control_plane.api, kubelet, control_plane.namespace()
        [self._node] = kubelet.add_pool(self.name, 1)
        control_plane.bind_role("default", self.name, "view", "ClusterRole")
        token = control_plane.service_account_token("default", self.name)
        self.kubeconfig = control_plane.write_kubeconfig(user={"token": token}, namespace=self.name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.api.delete("Namespace", self.name)
        self._kubelet.remove_node(self._node)

    def manifest(self, build, name, *arguments, breaks_as="image_pull", **options):
        """A workload whose pods run with the image GOOD, and take the state `breaks_as` with any other."""
        defaults = {"annotations": behave(breaks_as, unless=GOOD), "nodeSelector": {"pool": self.name}}
        return build(name, *arguments, **defaults | options)

    def deploy(self, build, name, *arguments, spec=None, **options):
        workload = self.manifest(build, name, *arguments, **options)
        workload["spec"] |= spec or {}
        return self.api.create(workload, self.name, fieldManager="helm")

    def edit(self, kind, name, **container):
        template = {"spec": {"containers": [{"name": "main", **container}]}}
        self.api.patch(kind, name, self.name, {"spec": {"template": template}}, strategic=True, fieldManager="ci")

    def pods(self, app, state):
        """Those of a workload whose container is `running` or `waiting`."""
        pods = self.api.list("Pod", self.name, labelSelector=f"app={app}")
        return [
            pod for pod in pods if any(state in each["state"] for each in pod["status"].get("containerStatuses", ()))
        ]

    def until(self, app, state, number=1):
        wait_for(lambda: len(self.pods(app, state)) == number, f"{number} {state} pods of {app}", 90)
