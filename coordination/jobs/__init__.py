"""A job as a whole: submitting it, changing it, steering it and reporting on it."""
