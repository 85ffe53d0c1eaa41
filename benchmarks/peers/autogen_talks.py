"""Some conversations of ten turns in AutoGen, each saved as JSON."""

import asyncio
import sys
from pathlib import Path

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient

ABILITIES = ("vision", "function_calling", "json_output", "structured_output")


async def main(count):
    info = dict.fromkeys(ABILITIES, False) | {"family": "unknown"}
    model = OpenAIChatCompletionClient(model="scripted", model_info=info)
    slots = asyncio.Semaphore(16)

    async def talk(number):
        async with slots:
            cast = [AssistantAgent(n, model, system_message=f"You are {n}.") for n in ("Ann", "Bo")]
            result = await RoundRobinGroupChat(cast, max_turns=10).run(task="Hello.")
            await asyncio.to_thread(
                Path(f"talk-{number}.json").write_text, result.model_dump_json()
            )

    await asyncio.gather(*map(talk, range(count)))


asyncio.run(main(int(sys.argv[1])))
