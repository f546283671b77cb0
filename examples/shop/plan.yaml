name: shop
sandbox: strict
sample: {min: 10, seed: tutorial}
agents:
  writer: {command: python3 writer.py}
steps:
  - id: describe
    each:
      row: {rows: products.csv, key: sku}
    pilot: 4
    task: "Describe this product for our shop. Use only these facts: {{ row }}"
    writes: "descriptions/{{ row.sku }}.md"
    checks:
      - words: {min: 10, max: 60}
