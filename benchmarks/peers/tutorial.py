"""The usual Streamlit chat loop: draw every message, then stream inside the script run."""

import json
import os
from pathlib import Path

import streamlit as st
from openai import OpenAI

if "log" not in st.session_state:
    saved = Path(os.environ["BENCH_FOLDER"], f"{int(st.query_params.get('size', 0))}.json")
    st.session_state.log = json.loads(saved.read_text())

for entry in st.session_state.log:
    st.chat_message(entry["role"]).markdown(entry["content"])

if typed := st.chat_input():
    st.session_state.log.append({"role": "user", "content": typed})
    st.chat_message("user").markdown(typed)
    chunks = OpenAI().chat.completions.create(
        model="scripted", messages=st.session_state.log, stream=True
    )
    answer = st.chat_message("assistant").write_stream(chunks)
    st.session_state.log.append({"role": "assistant", "content": answer})
