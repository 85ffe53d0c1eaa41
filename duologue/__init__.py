"""Write LLM personas, chat with them, and watch two of them talk."""
