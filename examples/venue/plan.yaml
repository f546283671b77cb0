name: venue
approve: auto
timeout: 5m
env:
  FIRST: headcount        # whose write arrives first: headcount or proposal

records:
  event:
    data: {capacity: 8, projector: true, proposed: null, ruled_out: [], confirmed: null}
    writers: {capacity: [counter], confirmed: [booker]}

sandbox: strict
agents:                   # scripts, not models
  counter: {command: python3 agents.py count}
  planner: {command: python3 agents.py propose}
  booker: {command: python3 agents.py book}

steps:
  - id: headcount
    agent: counter
    task: Count who is coming, and put the number into the record.
    reads: replies.csv
    writes: headcount.txt

  - id: proposal
    agent: planner
    task: Propose the cheapest room that fits the event.
    reads: rooms.csv
    writes: proposal.txt

  - id: book
    agent: booker
    needs: [headcount, proposal]
    confirm: true
    task: Book the proposed room.
    writes: booking.txt
