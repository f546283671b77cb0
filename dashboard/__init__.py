"""What people touch: the pages, the admin, the HTTP API and the command line."""
