"""Uses the skills extension with the official client, which checks each file against its digest.

mcp_skills.py ADDRESSES PROGRAM ARGUMENT… prints every skill's files, and which of the ADDRESSES can be read.
"""

import asyncio
import json
import os
import sys

from mcp import Client, MCPError, StdioServerParameters
from mcp.extensions.skills.client import SkillsClientExtension


async def can_read(client, address):
    try:
        await client.read_resource(address)
    except MCPError:
        return False
    return True


async def main():
    server = StdioServerParameters(command=sys.argv[2], args=sys.argv[3:], env=dict(os.environ))
    async with Client(server, extensions=[SkillsClientExtension()]) as client:
        skills, files = client.extension(SkillsClientExtension), {}
        for skill in (await skills.list_skills()).skills:
            await skills.get_skill(skill.uri)
            for resource in skill.resources:
                files[resource.uri] = len((await skills.read_file(skill, resource.uri)).content)
        readable = [address for address in json.loads(sys.argv[1]) if await can_read(client, address)]
    print(json.dumps({"files": files, "readable": readable}))


asyncio.run(main())
