"""The time where the viewer is, which on a hosted app is not where the server is."""

from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import streamlit as st


def zone() -> tzinfo:
    try:
        return ZoneInfo(st.context.timezone or "")
    except (KeyError, ValueError, OSError):  # Browsers use some names that a server may lack.
        return timezone(-timedelta(minutes=st.context.timezone_offset or 0))
