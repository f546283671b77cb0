# Translates a small manual into two languages: a glossary first, then one order per page and language.
name: translate
slots: 4
budget: 5.00
timeout: 10m

sandbox: strict
agents:
  writer:
    preset: claude  # or codex, gemini, opencode; docs/agents.md has the other kinds
    model: sonnet
    max_cost: 0.50
    instructions: You translate software manuals. Write as a native technical writer would.

steps:
  - id: glossary
    task: >
      Read the pages in docs/. Write glossary.json: each term that has a special meaning in this product,
      with the one German and the one French word that all pages shall use for it.
    reads: ["docs/**/*.md"]
    writes: [glossary.json]
    checks:
      - schema: glossary.schema.json

  - id: translate
    needs: [glossary]
    each:
      page: {files: "docs/**/*.md"}
      lang: [de, fr]
    pilot: 2
    task: >
      Translate {{ page }} into the language with the code {{ lang }}, keeping to glossary.json.
      Leave code and the targets of links as they are.
    reads: ["{{ page }}", glossary.json]
    writes: ["{{ lang }}/{{ page }}"]
    checks:
      - run: python3 check_page.py "$WAVECARD_VAR_PAGE" "$WAVECARD_OUTPUT"
