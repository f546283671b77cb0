# Gives each supplier a sector: one model call per row, and a pilot first.
name: suppliers
slots: 8
budget: 1.00
timeout: 2m

sandbox: strict
agents:
  clerk:
    model: "anthropic:claude-haiku-4-5"  # docs/agents.md has the other kinds
    tools: []  # its reply is the file
    max_cost: 0.02

steps:
  - id: enrich
    each:
      row: {rows: suppliers.csv, key: id}
    pilot: 3
    task: |
      Give the sector of this company, and as evidence the words of its description that show it.
      If the description does not say, the sector is unknown and the evidence is empty.

      Company: {{ row.company }}
      Description: {{ row.about }}
    writes: ["results/{{ row.id }}.json"]
    checks:
      - schema: result.schema.json
      - run: python3 check_evidence.py
