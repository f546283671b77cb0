"""Changes jobs. For each change, a page, a command and an API route all call one function here.

An order's life reads in this order:

prepare_plan    a plan file is read, snapshotted and expanded
compare_plan    what submitting it would redo, add, keep and drop
plan_diff       that, in figures and in words
try_outputs     its changed checks are run on the stored outputs
submit          it becomes a job, or changes one
revising        its steps, agents and orders are written
claims          a worker claims a ready order, and gets a lease
build_brief     what that attempt is told
turns           a model's request gets its turn under a rate limit
leases          the lease is renewed, or lost
hand_in         the attempt's evidence is stored, and its cost is charged
after_attempt   what follows for its order, its agent and its job
by_hand         a person hands in their own version
screen          outputs are summarised, and screened for flags
flags           a person marks flagged outputs as fine, or has them redone
judging         a person gives a verdict on an output, or draws more of a sample
searching       a person looks for the outputs that share a fault
keeping         a person keeps a check on a job, which is a changed plan
check_tests     a step's checks are tried on damaged copies of its outputs
answers         a person answers an item of the card
pilots          an option accepts a clean pilot in a person's place
picking         that answer picks one of a step's alternatives, which is a changed plan
steering        a person pauses, cancels, retries or sets limits
"""
