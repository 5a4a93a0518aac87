"""The form tracker: a frozen T5 encoder reads each turn, and a small head edits the form."""
