"""Drives `devhelp mcp` in the example repository with the official SDK. Arguments: devhelp's path, and a mode."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters, types

DEVHELP = sys.argv[1]
MODE: Any = sys.argv[2]
DEPLOY = {"task": "deploy", "args": ["payments"]}


def connect(**options: Any) -> Client:
    server = StdioServerParameters(command=DEVHELP, args=["mcp"], env=dict(os.environ))
    return Client(server, mode=MODE, client_info=types.Implementation(name="editor", version="1"), **options)


async def call(client: Client, tool: str, arguments: dict[str, Any], fails: bool) -> str:
    result = await client.call_tool(tool, arguments)
    text = "".join(part.text for part in result.content if isinstance(part, types.TextContent))
    assert bool(result.is_error) == fails, text
    return text


def is_deployed() -> bool:
    return Path(".staging").exists()


async def without_forms() -> None:
    async with connect() as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == {"list_tasks", "run_task", "task_result", "job"}
        assert json.loads(await call(client, "list_tasks", {"query": "roll back"}, False))["tasks"][0]["id"] == "rollback"
        assert "succeeded" in await call(client, "run_task", {"task": "integration-tests"}, False)
        assert "Refused" in await call(client, "run_task", {**DEPLOY, "approve": True}, True)
        waiting = await call(client, "run_task", DEPLOY, True)
    # The question outlives the connection.
    [(question, run)] = re.findall(r'devhelp approve (\w+).*run "(\w+)"', waiting)
    async with connect() as client:
        assert "waits for the user" in await call(client, "task_result", {"run": run}, True)
        subprocess.run([DEVHELP, "deny", question, "--reason", "not today"], check=True)
        assert "not today" in await call(client, "task_result", {"run": run}, True)
    assert not is_deployed()


async def with_forms() -> None:
    answers = [
        types.ElicitResult(action="decline"),
        types.ElicitResult(action="accept"),
        types.ElicitResult(action="accept", content={"approve": False, "reason": "too late"}),
        types.ElicitResult(action="cancel"),
        types.ElicitResult(action="accept", content={"approve": True}),
    ]

    async def person(context: Any, form: Any) -> types.ElicitResult:
        assert "sh scripts/release.sh payments" in form.message and not is_deployed()
        return answers.pop(0)

    async with connect(elicitation_callback=person) as client:
        for expected in ["Not approved", "Not approved", "too late", "waits for the user"]:
            assert expected in await call(client, "run_task", DEPLOY, True)
        assert "deployed payments" in await call(client, "run_task", DEPLOY, False)
    assert is_deployed()


asyncio.run(without_forms())
asyncio.run(with_forms())
