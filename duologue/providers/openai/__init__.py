"""OpenAI's two protocols, and the services that vary them."""
