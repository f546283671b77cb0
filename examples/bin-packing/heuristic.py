def priority(item, room):
    """An item goes into the open bin with the highest priority. `room` is what that bin has left, of 100."""
    return room
