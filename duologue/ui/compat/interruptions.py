"""Lets a click or an edit be carried out before the browser's next message cuts its run short.

Streamlit ends a run at any use of the page or of session state, also halfway through a callback.
The next run knows nothing of that click, and finds that edit no longer new, so either is lost.
"""

import time

from streamlit.runtime.scriptrunner import get_script_run_ctx, script_runner
from streamlit.runtime.scriptrunner_utils import script_requests as base
from streamlit.runtime.scriptrunner_utils.script_run_context import RunLocation, ThreadState

#: How long a click's run is left alone. After that it is long work, which a person may leave.
PATIENCE_SECONDS = 2


class _Requests(base.ScriptRequests):
    _own = False  # Whether the script itself has asked for a rerun.
    _spared_until = 0.0

    def _request_rerun_locked(self, new_data: base.RerunData) -> bool:
        self._own |= get_script_run_ctx(suppress_warning=True) is not None
        return super()._request_rerun_locked(new_data)

    def on_scriptrunner_ready(self) -> base.ScriptRequest:
        return self._begin(super().on_scriptrunner_ready())

    def on_scriptrunner_yield(self) -> base.ScriptRequest | None:
        if self._state == base.ScriptRequestType.RERUN and not self._own and self._is_spared():
            return None
        request = super().on_scriptrunner_yield()
        return request and self._begin(request)

    def _is_spared(self) -> bool:
        in_callback = ThreadState.get().run_location == RunLocation.CALLBACK
        return in_callback or time.monotonic() < self._spared_until

    def _begin(self, request: base.ScriptRequest) -> base.ScriptRequest:
        if request.type == base.ScriptRequestType.RERUN:
            states = request.rerun_data.widget_states
            clicked = states and any(map(base._has_active_trigger_value, states.widgets))
            self._own = False
            self._spared_until = time.monotonic() + PATIENCE_SECONDS if clicked else 0
        return request


def spare_input() -> None:
    """Call once, before any page runs."""
    script_runner.ScriptRequests = _Requests  # type: ignore[attr-defined]
