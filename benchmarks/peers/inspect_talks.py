"""Some conversations of ten turns in Inspect, saved in its log."""

import os
import sys

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageAssistant, ChatMessageSystem, ChatMessageUser, get_model
from inspect_ai.solver import solver


@solver
def talk():
    async def solve(state, generate):
        lines = ["Hello."]
        for turn in range(10):
            heard = [
                (ChatMessageAssistant if (turn - at) % 2 else ChatMessageUser)(content=line)
                for at, line in enumerate(lines)
            ]
            prompt = ChatMessageSystem(content=f"You are {('Ann', 'Bo')[turn % 2]}.")
            lines.append((await get_model().generate([prompt, *heard])).completion)
        state.messages = heard
        return state

    return solve


os.environ.update(OURS_BASE_URL=os.environ["OPENAI_BASE_URL"], OURS_API_KEY="none")
samples = [Sample(input="Hello.") for _ in range(int(sys.argv[1]))]
task = inspect_ai.Task(samples, solver=talk())
(log,) = inspect_ai.eval(task, "openai-api/ours/scripted", max_connections=16, display="none")
sys.exit(log.error and log.error.message)
