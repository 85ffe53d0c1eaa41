"""A script that runs or downloads one built-in model, in a process of its own.

mistralrs holds the GIL for seconds while it loads and logs to standard output, and a model too
large for the machine gets its process killed. None of that may happen to the app.

It reads and writes lines of JSON, and ends when its input does.
"""

import _thread
import json
import os
import signal
import sys
import threading
from functools import partial
from typing import Any

_writing = threading.Lock()


def _say(**message: object) -> None:
    with _writing:
        print(json.dumps(message), flush=True)


def run(folder: str, kind: str = "Plain") -> None:
    import mistralrs

    # The app decides when this process ends, even if both were sent Ctrl-C.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    which = getattr(mistralrs.Which, kind)(model_id=folder, dtype=mistralrs.ModelDType.F32)
    runner = mistralrs.Runner(which, in_situ_quant="Q8_0", token_source="none")
    wanted: set[int] = set()

    def answer(call: int, body: dict[str, Any]) -> None:
        try:
            chunks: Any = runner.send_chat_completion_request(
                mistralrs.ChatCompletionRequest(**body)
            )
            for chunk in chunks:
                if call not in wanted:
                    break  # Dropping the iterator stops the model.
                choice, usage = chunk.choices[0], chunk.usage
                _say(
                    call=call,
                    text=choice.delta.content,
                    reasoning=choice.delta.reasoning_content,
                    usage=usage and (usage.prompt_tokens, usage.completion_tokens),
                    reason=choice.finish_reason,
                )
            _say(call=call, done=True)
        except BaseException as error:  # A panic in Rust is not an Exception.
            _say(call=call, error=str(error))

    for line in sys.stdin:
        order = json.loads(line)
        if "body" in order:
            wanted.add(order["call"])
            threading.Thread(target=answer, kwargs=order, daemon=True).start()
        else:
            wanted.discard(order["call"])


def fetch(name: str) -> None:
    import huggingface_hub
    from huggingface_hub.utils.tqdm import tqdm

    order = json.loads(sys.stdin.readline())
    call, body = order["call"], order["body"]

    def stop_when_told() -> None:
        sys.stdin.read()
        _thread.interrupt_main()  # The library then removes its partial file.

    class Meter(tqdm):
        def update(self, n: float | None = 1) -> None:
            if self.counts:
                _say(call=call, bytes=int(n or 0))

        def __init__(self, **options: Any) -> None:
            # With Xet, a second bar counts the same bytes as they are written.
            self.counts = "reconstructing" not in options.get("desc", "")
            super().__init__(**{**options, "disable": True})  # type: ignore[no-untyped-call]

    threading.Thread(target=stop_when_told, daemon=True).start()
    for file in body["files"]:
        huggingface_hub.hf_hub_download(name, file, cache_dir=body["cache"], tqdm_class=Meter)
        _say(call=call, file=file)
    _say(call=call, done=True)


if __name__ == "__main__":
    sys.stdout = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    try:
        tasks: Any = {
            "run": run,
            "run_seeing": partial(run, kind="MultimodalPlain"),
            "fetch": fetch,
        }
        tasks[sys.argv[1]](sys.argv[2])
    except BaseException as error:
        _say(error=str(error))
    finally:
        os._exit(0)  # Without waiting for the libraries' own threads.
