"""An order's way from ready to done: claim, lease, hand-in, and what follows from each."""
