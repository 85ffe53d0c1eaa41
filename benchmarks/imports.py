"""Do time and memory grow in line with the file? Run: python -m benchmarks.imports [MB...]

Each ChatGPT export is made up here, with about 40% of its bytes in what people said, and imported
into an empty database by `duologue import` in a process of its own.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from duologue.formats.limits import MB

MESSAGES = 20  # In each conversation.


def conversation(chance: random.Random, words: list[str]) -> dict[str, object]:
    mapping: dict[str, object] = {}
    parent = None
    for turn in range(MESSAGES):
        id = str(uuid.UUID(int=chance.getrandbits(128)))
        text = " ".join(chance.choices(words, k=90 if turn % 2 else 20))
        message = {
            "id": id,
            "author": {"role": "assistant" if turn % 2 else "user", "name": None, "metadata": {}},
            "create_time": 1.7e9 + turn,
            "content": {"content_type": "text", "parts": [text]},
            "status": "finished_successfully",
            "metadata": {"model_slug": "gpt-4o", "citations": [], "request_id": id},
            "recipient": "all",
        }
        mapping[id] = {"id": id, "parent": parent, "children": [], "message": message}
        parent = id
    title = " ".join(chance.choices(words, k=4))
    return {"id": parent, "title": title, "current_node": parent, "mapping": mapping}


def write_export(path: Path, size: float, seed: str = "") -> int:
    """Returns the number of conversations."""
    chance = random.Random(seed)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 8))) for _ in range(20_000)]
    count = 0
    with path.open("w") as file:
        while not count or file.tell() < size:
            file.write(("," if count else "[") + json.dumps(conversation(chance, words)))
            count += 1
        file.write("]")
    return count


def measure(megabytes: float) -> str:
    with tempfile.TemporaryDirectory() as folder:
        export, listing = Path(folder, "conversations.json"), Path(folder, "listing.json")
        count = write_export(export, megabytes * MB)
        command = [str(Path(sys.executable).with_name("duologue")), "import", "--json", str(export)]
        environment = {**os.environ, "DUOLOGUE_HOME": folder, "DUOLOGUE_DATABASE_URL": ""}
        start = time.perf_counter()
        with listing.open("w") as output:
            _, _, used = os.wait4(subprocess.Popen(command, stdout=output, env=environment).pid, 0)
        seconds = time.perf_counter() - start
        if len(json.loads(listing.read_text())) != count:
            sys.exit("Some conversations were not imported.")
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / MB
    cpu = used.ru_utime + used.ru_stime
    return f"| {megabytes:g} | {count * MESSAGES:,} | {seconds:.1f} | {cpu:.1f} | {peak:,.0f} |"


if __name__ == "__main__":
    print(
        "| File, MB | Messages | Seconds | CPU seconds | Peak memory, MB |\n|---|---|---|---|---|"
    )
    for size in sys.argv[1:] or ["0", "10", "100"]:
        print(measure(float(size)), flush=True)
