"""Gradio's ChatInterface, opened on a saved history. Its argument is the history's size."""

import json
import os
import sys
from pathlib import Path

import gradio as gr
from openai import OpenAI

client = OpenAI()


def answer(typed, history):
    log = [{"role": entry["role"], "content": entry["content"][0]["text"]} for entry in history]
    log.append({"role": "user", "content": typed})
    text = ""
    for chunk in client.chat.completions.create(model="scripted", messages=log, stream=True):
        if chunk.choices and chunk.choices[0].delta.content:
            text += chunk.choices[0].delta.content
            yield text


saved = json.loads(Path(os.environ["BENCH_FOLDER"], f"{int(sys.argv[1])}.json").read_text())
gr.ChatInterface(answer, chatbot=gr.Chatbot(saved)).launch(server_name="127.0.0.1")
