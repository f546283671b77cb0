"""Limits on sizes and counts. Going past one gets a quick refusal that names it."""

KB = 1024
MB = 1024 * KB

PLAN_BYTES = 5 * MB
ORDERS = 200_000
MOST_SLOTS = 10_000
FILE_BYTES = 64 * MB
SNAPSHOT_BYTES = 2048 * MB
SNAPSHOT_FILES = 200_000
OUTPUT_BYTES = 256 * MB
LOG_END_BYTES = 512 * KB  # a log keeps this much of its start, and as much of its end
SHARED_BYTES = 256 * KB  # a record, a message, a note or a skill
SPAWN_DEPTH = 3
NOTE_CHARACTERS = 20_000  # with an answer or a verdict
