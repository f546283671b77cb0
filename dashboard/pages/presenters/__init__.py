"""Works out what the pages show from the stored state. Nothing here changes it."""
