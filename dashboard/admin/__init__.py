"""Django's admin, for finding and reading evidence. Only its actions change anything."""
