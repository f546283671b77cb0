"""One attempt in a slot: its files and environment, its agent, its checks, and the desk for its tools."""
