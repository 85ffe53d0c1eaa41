"""A script that downloads, quantises or runs one built-in model, in a process of its own.

mistralrs holds the GIL for seconds while it loads and logs to standard output, and a model too
large for the machine gets its process killed. None of that may happen to the app.

It reads and writes lines of JSON, and ends when its input does.
"""

import _thread
import itertools
import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any

#: How many recent prompts the engine keeps on a GPU, so that a later turn reads only what is new.
#: Each speaker in a scene needs one, and a turn with a tool call needs three. On a CPU it keeps
#: them all: see runner.py.
_CACHED_PROMPTS = 4

_writing = threading.Lock()


def _say(**message: object) -> None:
    with _writing:
        print(json.dumps(message), flush=True)


def _load(model: dict[str, Any], dtype: str, **options: Any) -> Any:
    """`model` has the `kind` of the engine's loader, and that loader's arguments."""
    import mistralrs

    # The app decides when this process ends, even if both were sent Ctrl-C.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The engine would otherwise ask the hub for the base model that a GGUF file names.
    os.environ["HF_HUB_OFFLINE"] = "1"

    loader = getattr(mistralrs.Which, model.pop("kind"))
    which = loader(**model, dtype=getattr(mistralrs.ModelDType, dtype))
    return mistralrs.Runner(which, token_source="none", **options)


def _skip_ahead(runner: Any, count: int) -> None:
    """Use up `count` of the engine's random numbers, by writing that many tokens."""
    import mistralrs

    request = mistralrs.CompletionRequest(
        prompt="A", model="default", max_tokens=count, temperature=1.0, top_k=2, ignore_eos=True
    )
    runner.send_completion_request(request)


def quantise(model: str) -> None:
    """Write a quantised copy of a model. Its weights are read as 16 bits, to save memory."""
    order = json.loads(sys.stdin.readline())
    _load(json.loads(model), "BF16", in_situ_quant=order["body"]["quantisation"])
    _say(call=order["call"], done=True)


def run(model: str, skipped: str) -> None:
    """Answer chat requests. An empty one is answered as soon as the model has loaded."""
    import mistralrs

    runner = _load(json.loads(model), "F32", prefix_cache_n=_CACHED_PROMPTS)
    _skip_ahead(runner, int(skipped))
    wanted: set[int] = set()
    reading = threading.Lock()

    def begin(call: int, body: dict[str, Any]) -> Iterable[Any]:
        """A reply's chunks. Prompts take turns, as the engine fails if it reads two at once."""
        with reading:
            if call not in wanted:
                return ()
            chunks = runner.send_chat_completion_request(mistralrs.ChatCompletionRequest(**body))
            first = list(itertools.islice(chunks, 1))
        return itertools.chain(first, chunks)

    def answer(call: int, body: dict[str, Any]) -> None:
        try:
            for chunk in begin(call, body) if body else ():
                if call not in wanted:
                    break  # Dropping the iterator stops the model.
                choice = chunk.choices[0]
                _say(
                    call=call,
                    text=choice.delta.content,
                    reasoning=choice.delta.reasoning_content,
                    usage=chunk.usage and _counts(chunk.usage),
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


def _counts(usage: Any) -> dict[str, int]:
    details = usage.prompt_tokens_details
    return {
        "input_tokens": usage.prompt_tokens,
        "output_tokens": usage.completion_tokens,
        "cached_tokens": details.cached_tokens if details else 0,
    }


def fetch(name: str) -> None:
    # `interrupt_main` does nothing if the signal is ignored, as it is in a background job.
    signal.signal(signal.SIGINT, signal.default_int_handler)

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
        tasks: dict[str, Callable[..., None]] = {"run": run, "quantise": quantise, "fetch": fetch}
        tasks[sys.argv[1]](*sys.argv[2:])
    except BaseException as error:
        _say(error=str(error))
    finally:
        os._exit(0)  # Without waiting for the libraries' own threads.
