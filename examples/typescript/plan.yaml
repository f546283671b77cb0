# Moves an npm workspace from JavaScript to TypeScript: one order per package, and one commit per order on export.
name: typescript
source: {git: .}
setup: {run: npm ci, keep: [node_modules], hosts: [registry.npmjs.org]}
sandbox: strict
slots: 2
budget: 2.00
timeout: 10m

agents:
  coder:
    preset: claude  # or codex, gemini, opencode; docs/agents.md has the other kinds
    model: sonnet
    max_cost: 0.50

wave_checks:
  - run: npm run types && npm test

steps:
  - id: convert
    each:
      package: [money, cart]
    task: >
      Rename packages/{{ package }}/src/index.js to index.ts, and give it types that pass `npm run types`.
      Do not change what it does.
    writes: ["packages/{{ package }}/src/index.js", "packages/{{ package }}/src/index.ts"]
    checks:
      - run: test ! -e "packages/$WAVECARD_VAR_PACKAGE/src/index.js"
      - run: npm run types && npm test
      - absent: [": any", "@ts-"]
