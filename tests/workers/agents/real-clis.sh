#!/bin/sh
# `make test-agents`: installs the four agent CLIs, and tests them with no network but loopback.
# Needs Linux with Landlock and user namespaces, npm, unshare and ip. Arguments go to pytest.
# AGENT_CLIS_FOLDER names another folder for the install, which checkouts can share.
set -eu
cd "$(dirname "$0")/../../.."

folder=${AGENT_CLIS_FOLDER:-$PWD/.agent-clis}
npm install --prefix "$folder" --no-audit --no-fund --save-exact \
    @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 opencode-ai@1.19.5

clis=$folder/node_modules/.bin
exec unshare --map-root-user --net \
    env -i AGENT_CLIS="$clis" PATH="$(dirname "$(command -v node)"):/usr/bin:/bin:/usr/sbin:/sbin" \
    sh -c 'ip link set lo up && exec "$@"' - .venv/bin/python -m pytest tests/workers/agents/test_real_clis.py "$@"
