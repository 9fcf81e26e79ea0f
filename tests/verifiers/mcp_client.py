"""Calls `registry mcp` with the official client: mcp_client.py CALLS PROGRAM ARGUMENT… prints every answer."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main():
    server = StdioServerParameters(command=sys.argv[2], args=sys.argv[3:], env=dict(os.environ))
    async with Client(server) as client:
        tools = sorted(tool.name for tool in (await client.list_tools()).tools)
        results = [await client.call_tool(name, arguments) for name, arguments in json.loads(sys.argv[1])]
    answers = [{"failed": result.is_error, **(result.structured_content or {})} for result in results]
    print(json.dumps({"tools": tools, "answers": answers}))


asyncio.run(main())
