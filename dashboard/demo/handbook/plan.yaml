# The demo: a handbook of your own Python's standard library, in three waves.
# Its agents are plain scripts, so it needs no key and spends nothing. To give
# a step to a model, change its agent to something like {preset: claude}.
name: handbook
slots: 4
timeout: 2m
env:
  PYTHON: python3

sandbox: strict
agents:
  page-script: {command: '"$PYTHON" -S scripts/write_page.py'}
  link-script: {command: '"$PYTHON" -S scripts/link_page.py'}
  index-script: {command: '"$PYTHON" -S scripts/write_index.py'}

steps:
  # Wave 1: one order for each row of the table. A page that is too long is cut
  # on the retry. A module without a docstring needs a person. Five pages go
  # wrong on purpose and still pass these checks: the card has to find them.
  - id: page
    agent: page-script
    each:
      module: {rows: modules.csv, key: name}
    task: >-
      Write a reference page for the module {{ module.name }}: a summary, then its public
      functions and classes. Use only what its source says.
    reads: stdlib/{{ module.name }}.py
    writes: handbook/{{ module.name }}.md
    checks:
      - run: sh scripts/has_summary.sh
      - words: {max: 500}

  # Wave 2: each order needs one order, so a stuck page holds up only its own links.
  - id: links
    agent: link-script
    needs: page/{{ module.name }}
    each:
      module: {rows: modules.csv, key: name}
    task: >-
      Add a "See also" section to the page of {{ module.name }}, with the modules that it
      imports and the others under "{{ module.topic }}".
    reads: stdlib/{{ module.name }}.py
    writes: handbook/{{ module.name }}.md
    checks:
      - contains: "## See also"

  # Wave 3: it needs a whole step, so it waits until every page is approved or skipped.
  - id: index
    agent: index-script
    needs: links
    task: Write the table of contents, by topic. Take out any link to a page that was skipped.
    reads: modules.csv
    writes: [handbook/README.md, handbook/*.md]
    checks:
      - run: sh scripts/links_work.sh
