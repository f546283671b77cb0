"""`wavecard mcp --operator`: lets a person's own coding agent start jobs and follow them."""
