# Turns each message to a shop into JSON, with a model on this machine: one request a row, and no key.
name: local-model
slots: 1

sandbox: strict
agents:
  local:
    model: "openai:local"
    base_url: http://127.0.0.1:8080/v1
    tools: []
    max_tokens: 1500
    prices: {input: 0, output: 0}

steps:
  - id: extract
    each:
      row: {rows: messages.csv, key: id}
    task: |
      Give the item that this customer orders, how many, and the city that it goes to, in the message's own words.

      Message: {{ row.message }}
    writes: ["orders/{{ row.id }}.json"]
    checks:
      - schema: order.schema.json
      - run: python3 check_order.py
