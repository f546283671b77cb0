name: articles
approve: auto
timeout: 5m

sandbox: strict
agents:                   # scripts, not models
  researcher: {command: python3 agents.py research}
  writer: {command: python3 agents.py write, instructions: Use only the claims that you are given.}
  editor: {command: python3 agents.py review}
  publisher: {command: python3 agents.py publish}

steps:
  - id: research
    agent: researcher
    task: Sort the findings by topic. Each topic with two claims or more is worth an article.
    reads: findings.csv
    writes: claims/*.json
    checks:
      - schema: claims.schema.json

  - id: write
    agent: writer
    each:
      claims: {files: "claims/*.json", from: research}
    context: relay
    task: Write an article from {{ claims }}.
    reads: "{{ claims }}"
    writes: articles/{{ claims.split("/")[-1].removesuffix(".json") }}.md
    review: {agent: editor, ask: "Does every claim name its source?"}

  - id: publish
    agent: publisher
    needs: write
    confirm: true
    task: Publish the articles.
    writes: published.txt
