"""Reading a lake and a service's probes while they are being written to."""

import urllib3
from prometheus_client.parser import text_string_to_metric_families

import kubewake
from kubewake.model.times import now
from tests.harness import free_port, wait_for


def rows(lake, query, params=None):
    """No rows while the lake is still being made."""
    return kubewake.open(lake).sql(query, params).rows(named=True) if (lake / "kubewake.json").exists() else []


def column(lake, query, params=None):
    return [next(iter(row.values())) for row in rows(lake, query, params)]


def gaps(lake):
    return rows(lake, "select * from coverage where type = 'gap' order by since")


def wait_until_current(lake, *alive, kind="Pod", timeout=60):
    """Until the lake vouches for everything up to this moment."""
    query, params = "select 1 from coverage where type = 'heartbeat' and kind = ? and until > ?", [kind, now()]
    wait_for(lambda: rows(lake, query, params), f"a heartbeat in {lake}", timeout, interval=0.5, alive=alive)


class Probes:
    def __init__(self):
        self.address = f"127.0.0.1:{free_port()}"
        self.flags = ("--listen", self.address)

    def get(self, path):
        """The status and the text; status 0 while nothing listens."""
        try:
            response = urllib3.request("GET", f"http://{self.address}{path}", retries=False, timeout=10)
        except urllib3.exceptions.HTTPError:
            return 0, ""
        return response.status, response.data.decode()

    def wait_until_ready(self, process, timeout=60):
        wait_for(lambda: self.get("/readyz")[0] == 200, "readiness", timeout, interval=0.1, alive=[process])

    def wait_for_complaint(self, process, text):
        wait_for(lambda: text in self.get("/readyz")[1], f"{text!r} in /readyz", 90, interval=0.1, alive=[process])
        assert (self.get("/readyz")[0], self.get("/healthz")[0]) == (503, 200)

    def metric(self, name, **labels):
        samples = [
            each for family in text_string_to_metric_families(self.get("/metrics")[1]) for each in family.samples
        ]
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())
