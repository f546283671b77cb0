"""The HTTP API. Programs sign each request with a token; a browser's session counts for nothing here."""
