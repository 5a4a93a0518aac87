"""Puts episodes to a language model, behind any OpenAI-compatible endpoint."""
