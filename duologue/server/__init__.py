"""The HTTP routes beside Streamlit's own: the transcript's feed, stored files and /v1."""
