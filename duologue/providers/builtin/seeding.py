"""Makes one load of a built-in model give other replies than the loads before it.

The engine starts from the same seed in every process, and refuses another on a CPU. So each
`duologue ask` would give the same reply, and a resumed experiment would replay its first runs.
To prevent that, each load first writes some tokens, which uses up that many random numbers.
"""

import os
import random

from duologue.providers.builtin import hub

#: The most tokens that a load writes. Each one adds to the wait for the model.
MAX_SKIPPED = 16


def tokens_to_skip() -> int:
    """A count that differs from those of the last fifteen loads, by any of the user's processes."""
    try:
        with (hub.assets("loads") / "tally").open("ab", buffering=0) as tally:
            tally.write(b".")
            # The file's inode number gives each machine a starting point of its own.
            return (os.fstat(tally.fileno()).st_ino + tally.tell()) % MAX_SKIPPED + 1
    except OSError:  # The cache is read-only.
        return random.randint(1, MAX_SKIPPED)
