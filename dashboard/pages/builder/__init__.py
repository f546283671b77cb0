"""The form that writes a plan, for people who would rather not see one."""
