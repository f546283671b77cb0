"""What the pages show, worked out from the stored state. Nothing here changes it."""
