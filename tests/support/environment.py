"""An environment in which nothing can reach the developer's own models, keys or data."""

import os

_SETTINGS = (
    "DUOLOGUE_",
    "OLLAMA_",
    "OPENAI_",
    "AZURE_",
    "ZAI_",
    "ZHIPU",
    "ANTHROPIC_",
    "GEMINI_",
    "AWS_",
    "STREAMLIT_",
)


def isolated(home, servers):
    """This process's environment, less its settings, with `home` for data and `servers` to call."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_SETTINGS) and not name.endswith("_API_KEY")
    }
    return {
        **kept,
        "DUOLOGUE_HOME": str(home),
        "STREAMLIT_SECRETS_FILES": str(home.with_name("secrets.toml")),
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        **servers,
    }
