"""Generated conversations that book a table, as an example of a form."""
