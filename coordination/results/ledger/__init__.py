"""A job as plain records, and the proof that they fit together. Only `database` needs one."""
