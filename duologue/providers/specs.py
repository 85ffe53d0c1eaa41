"""Starting points for a new connection. A service that speaks a known protocol is one row."""

from typing import NamedTuple

from duologue.domain.connection import ZHIPU_MAINLAND_URL, ZHIPU_URL, Kind


class Preset(NamedTuple):
    name: str
    kind: Kind
    url: str = ""


PRESETS = {
    "LM Studio": Preset("lmstudio", "openai", "http://localhost:1234/v1"),
    "vLLM": Preset("vllm", "openai", "http://localhost:8000/v1"),
    "llama.cpp": Preset("llamacpp", "openai", "http://localhost:8080/v1"),
    "OpenRouter": Preset("openrouter", "openai", "https://openrouter.ai/api/v1"),
    "Another OpenAI-compatible server": Preset("", "openai"),
    "Ollama on another machine": Preset("remote", "ollama"),
    "Azure OpenAI": Preset("azure", "azure"),
    "Zhipu GLM (Z.ai)": Preset("zhipu", "zhipu", ZHIPU_URL),
    "Zhipu GLM (mainland China)": Preset("bigmodel", "zhipu", ZHIPU_MAINLAND_URL),
    "Amazon Bedrock": Preset("bedrock", "bedrock"),
    "Amazon Bedrock agent": Preset("bedrock-agent", "bedrock-agent"),
}
