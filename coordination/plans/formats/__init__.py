"""From the bytes of a plan or a table to texts with their lines."""
