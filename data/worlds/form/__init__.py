"""Forms: JSON objects that a conversation fills in, and their schemas."""
