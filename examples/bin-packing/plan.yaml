name: bin-packing
timeout: 5m

sandbox: strict
agents:
  tuner: {command: python3 tuner.py}    # a script, not a model

steps:
  - id: tune
    task: Change priority() in heuristic.py, so that the items fit into fewer bins.
    writes: heuristic.py
    improve: {score: python3 score.py, goal: min, lanes: 4, evaluations: 16}
