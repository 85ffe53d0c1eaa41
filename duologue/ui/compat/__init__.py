"""Every use of a private Streamlit name, and each workaround for the pinned version."""
