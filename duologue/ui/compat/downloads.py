"""Keeps a download button working when the page is rerun just as it is pressed.

Streamlit gives a button's file a new id in every run and forgets the last, so the click would ask
for a file that is gone. Here a button keeps its id, and gives the file of the latest run.
"""

import hashlib
from typing import Any

from streamlit import runtime


def keep_ids() -> None:
    """Call once, when the server has started."""
    files = runtime.get_instance().media_file_mgr
    add = files.add_deferred

    def add_under_its_old_id(*args: Any, **options: Any) -> str:
        fresh = add(*args, **options)
        with files._lock:
            entry = files._deferred_callables[fresh]
            tab = entry["session_id"]
            kept = hashlib.sha256((tab + entry["element_id"]).encode()).hexdigest()
            files._drop_deferred_id(fresh)
            files._deferred_callables[kept] = entry
            files._deferred_ids_by_session[tab].add(kept)
            files._files_by_session_and_coord[tab][entry["coordinates"]] = kept
        return kept

    files.add_deferred = add_under_its_old_id  # type: ignore[method-assign]
