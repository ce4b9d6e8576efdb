"""Faults that a real API server cannot be made to produce on demand. Each test scripts the replies about pods."""

import json
import threading
import time
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from kubewake.model.times import now
from tests.watch.watching import Watching

PROBE = {"limit": "1"}


def pod(name, version, **spec):
    metadata = {"name": name, "namespace": "a", "uid": name, "resourceVersion": str(version)}
    return {"metadata": metadata, "spec": {"containers": [], **spec}}


def page(version, *items, more=""):
    return 200, json.dumps({"metadata": {"resourceVersion": str(version), "continue": more}, "items": items})


def frames(*pairs, cut_off=""):
    return 200, "".join(json.dumps({"type": type_, "object": obj}) + "\n" for type_, obj in pairs) + cut_off


def status(code):
    return {"kind": "Status", "status": "Failure", "code": code, "message": f"scripted {code}"}


def refusal(code):
    return code, json.dumps(status(code))


class ScriptedHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path == "/api/v1/pods" and query != PROBE:
            self.server.asked.append(query.get("resourceVersion") or query.get("continue") or "list")
            code, body = self.server.script.pop(0) if self.server.script else frames()
        elif url.path.endswith("kube-system"):
            code, body = refusal(403)
        else:
            code, body = frames() if "watch" in query else page(1000)
        self.send_response(code)
        self.send_header("Retry-After", "0")
        self.send_header("Content-Length", str(len(body) + (query.get("watch") == "true" and body[-1:] == '"')))
        self.end_headers()
        self.wfile.write(body.encode())

    def date_time_string(self, timestamp=None):
        return super().date_time_string(time.time() + self.server.clock_offsets.get(len(self.server.script), 0))

    def log_message(self, *_):
        pass


class ScriptedServer(ThreadingHTTPServer):
    request_queue_size = 64  # every stream connects at once, and one that is not queued tries again a second later


@pytest.fixture
def play(tmp_path):
    """Returns the watcher, and where each request for pods asked to start, up to the first one after the script."""
    server = ScriptedServer(("127.0.0.1", 0), ScriptedHandler)
    threading.Thread(target=server.serve_forever, args=[0.02]).start()
    config = {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
    }
    (tmp_path / "config").write_text(json.dumps(config))

    def run(*script, clock_offsets=None):
        """`clock_offsets` says how many seconds fast the server's clock is while so many replies are left."""
        server.script, server.asked, server.clock_offsets = list(script), [], clock_offsets or {}
        with Watching(tmp_path / "config", tmp_path, ready=False) as watching:
            watching.until(lambda: len(server.asked) > len(script), "the script's end")
            watching.stop()
        return watching, server.asked[: len(script) + 1]

    yield run
    server.shutdown()
    server.server_close()


def names(watching):
    return [each.object.metadata.name for each in watching.seen("Pod")]


@pytest.mark.parametrize(
    "fault",
    [refusal(429), refusal(500), refusal(403), (502, "<html>Bad Gateway</html>"), frames(("ERROR", status(500)))],
    ids=["throttled", "server error", "roles not yet read", "proxy's page", "error frame"],
)
def test_a_passing_failure_resumes_from_the_same_version(play, fault):
    watching, asked = play(page(10), fault, frames(("ADDED", pod("next", 11))))
    assert (asked, names(watching), watching.marks("gap")) == (["list", "10", "10", "11"], ["next"], [])


@pytest.mark.parametrize("gone", [refusal(410), frames(("ERROR", status(410)))], ids=["status", "frame"])
def test_both_forms_of_410_lead_to_a_list_and_a_gap(play, gone):
    watching, asked = play(page(10), gone, page(20))
    assert asked == ["list", "10", "list", "20"]
    assert len(watching.marks("gap", "Pod")) == 1


def test_frames_before_an_error_are_kept(play):
    watching, asked = play(page(10), frames(("ADDED", pod("kept", 11)), ("ERROR", status(500))))
    assert (asked[-1], names(watching)) == ("11", ["kept"])


def test_a_frame_that_is_cut_off_is_asked_for_again(play):
    watching, asked = play(page(10), frames(("ADDED", pod("whole", 11)), cut_off='{"type": "ADDED", "object"'))
    assert (asked[-1], names(watching)) in [("11", ["whole"]), ("10", [])]


def test_a_bookmark_moves_the_version_and_is_not_stored(play):
    watching, asked = play(page(10), frames(("BOOKMARK", {"metadata": {"resourceVersion": "50"}})))
    assert (asked[-1], names(watching)) == ("50", [])


def test_an_expired_page_token_starts_the_list_again(play):
    first = page(10, pod("one", 1), more="token")
    watching, asked = play(first, refusal(410), page(20, pod("one", 1), more="fresh"), page(20, pod("two", 2)))
    assert asked == ["list", "token", "list", "fresh", "20"]
    assert [(mark.resource_version, mark.objects) for mark in watching.marks("listed", "Pod")] == [("20", 2)]


def test_an_unreadable_object_is_a_gap_and_costs_no_other(play):
    listed = page(10, pod("odd", 1, nodeName=5), pod("listed", 2))
    watching, asked = play(listed, frames(("ADDED", pod("watched", 11)), ("ADDED", pod("odder", 12, priority="high"))))
    assert (asked[-1], names(watching)) == ("12", ["listed", "watched"])
    assert [gap.detail.split()[1] for gap in watching.marks("gap")] == ["a/odd", "a/odder"]
    assert watching.marks("listed", "Pod")[0].objects == 2  # the one that was sent, and the one that a gap names


def test_after_the_servers_clock_steps_back_everything_is_listed_again_at_the_right_time(play):
    watching, asked = play(page(5, pod("a", 5)), frames(), page(5, pod("a", 5)), clock_offsets={3: 900, 2: 900})
    assert asked == ["list", "5", "list", "5"]
    early, right = (each.observed_at for each in watching.seen("Pod"))
    assert (round((early - now()).total_seconds() / 300), round((right - now()).total_seconds() / 300)) == (3, 0)
    assert watching.marks("heartbeat", "Pod")[-1].until < now() + timedelta(minutes=1)
