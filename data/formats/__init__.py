"""One reader for each file format, and detection."""
