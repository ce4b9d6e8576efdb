import json
from contextlib import asynccontextmanager

from mcp import Client, StdioServerParameters

from kubewake.mcp.compact import MOST_CHARACTERS, compact
from kubewake.mcp.server import create_server
from tests.harness.cli import KUBEWAKE
from tests.harness.environment import child_environment

PODS = """\
$ kubectl get pods -n shop
NAME                        READY   STATUS             RESTARTS   AGE
checkout-7d9f6b5c8d-x2k4p   0/1     ImagePullBackOff   0          12m
"""


@asynccontextmanager
async def asking(server):
    """Yields a function that calls a tool, and gives its answer, or the text of its error."""
    async with Client(server) as client:

        async def ask(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            [content] = result.content
            assert len(content.text) <= MOST_CHARACTERS
            return content.text if result.is_error else json.loads(content.text)

        yield ask


async def test_every_tool_is_described_and_marked_read_only(answers):
    async with Client(create_server(answers)) as client:
        tools = (await client.list_tools()).tools

    names = ["incidents", "finding", "explain", "timeline", "changes", "schema", "sql", "judge_text"]
    assert sorted(tool.name for tool in tools) == sorted(names)
    for tool in tools:
        assert tool.annotations.read_only_hint
        assert len(tool.description) > 60
        assert all(each["description"] for each in tool.input_schema["properties"].values())


async def test_an_assistant_gets_from_the_list_to_the_change_behind_an_incident(answers):
    async with asking(create_server(answers, "https://ops.example")) as ask:
        listed = await ask("incidents")
        [web] = [each for each in listed["incidents"] if each["subject"] == "shop/Deployment/web"]
        [node] = [each for each in listed["incidents"] if each["subject"] == "Node/n1"]
        finding = await ask("finding", id=web["id"])

        assert "cut" not in listed
        assert listed["data"][0]["until"] == "2025-03-10T12:59:59Z"
        assert listed["stale"] == finding["stale"] == ["default: nothing is known after 2025-03-10 12:59:59Z"]
        assert web["url"] == f"https://ops.example/findings/{web['id']}"
        assert (finding["trigger"]["changes"][0]["after"], bool(finding["fix"])) == ("web:typo", True)
        assert "storm" in [each["detector"] for each in (await ask("finding", id=node["id"]))["related"]]
        assert (await ask("explain", subject="shop/huge"))["cause"] == "never_fits"
        assert (await ask("changes", by="helm"))["changes"][0]["name"] == "web"
        assert (await ask("timeline", subject=web["id"], limit=1))["cut"].startswith("Only the first 1 of ")
        assert "no shop/hugo in the data" in await ask("explain", subject="shop/hugo")


async def test_sql_has_a_schema_is_confined_and_says_when_it_is_cut(lake, answers):
    async with asking(create_server(answers)) as ask:
        assert "pods" in (await ask("schema"))["views"]
        assert ["namespace", "varchar"] in [each[:2] for each in (await ask("schema", view="pods"))["columns"]]
        assert "cannot be used here" in await ask("sql", query=f"from read_text('{lake.path}/kubewake.json')")
        rows = await ask("sql", query="select range as n, null as nothing from range(300)", limit=2)

    assert rows["rows"] == [[0, None], [1, None]]
    assert rows["cut"].startswith("Only the first 2 of 300 rows")


async def test_the_command_judges_pasted_text_over_stdio_without_a_lake(tmp_path):
    command = StdioServerParameters(command=str(KUBEWAKE), args=["mcp"], env=child_environment(), cwd=tmp_path)
    async with asking(command) as ask:
        [finding] = (await ask("judge_text", text=PODS))["findings"]
        message = await ask("judge_text", text="0/3 nodes are available: 3 Insufficient cpu.")

        assert (finding["subject"], finding["detector"]) == ("shop/Deployment/checkout", "container_failure")
        assert "cpu" in message["message"]["summary"].lower()
        assert "nothing to judge" in await ask("judge_text", text="good morning")
        assert "there is no lake" in await ask("incidents")
    assert list(tmp_path.iterdir()) == []


def test_an_answer_of_any_shape_fits_and_no_command_is_cut_short():
    step = "Stop it\nkubectl delete pod " + "x" * 2000
    documents = [
        {"rows": [["y" * 5000] * 3] * 500},
        {"rows": [["y" * 5000] * 900]},
        {"rows": [], "evidence": {str(n): ["z" * 900] * 50 for n in range(30)}},
        {"rows": [], "evidence": dict.fromkeys(map(str, range(9000)), 1)},
        {"rows": [], "fix": [step]},
    ]

    for document in documents:
        text = compact(document, "rows")
        assert len(text) <= MOST_CHARACTERS
        assert json.loads(text)["cut"]
    assert json.loads(text)["fix"] == ["Stop it [cut]"]
