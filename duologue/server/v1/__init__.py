"""Personas served to other programs, in the shapes of OpenAI's Chat Completions."""
