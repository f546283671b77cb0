"""The links that commands print, against a real server."""

import re
import sys

import pytest
import requests

from tests.support.plans import step
from tests.support.services import wait_for

# Reads the link from the log, once it is there, and writes down the status that it gets.
READER = """
import re, sys, urllib.error, urllib.request
link = re.search(r"Dashboard: (\\S+)", open(sys.argv[1]).read())[1]
opener = urllib.request.build_opener(urllib.request.HTTPCookieProcessor, urllib.request.ProxyHandler({}))
try:
    print(opener.open(link).status)
except urllib.error.HTTPError as refusal:
    print(refusal.status, re.search("<h1>(.*)</h1>", refusal.read().decode())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells who holds a connection")
def test_a_link_in_a_log_is_of_no_use_to_an_agent_and_still_signs_a_script_in(cli):
    read = f'{sys.executable} read.py {cli.folder}/output-0.txt >> "$OUT/got"'
    orphaned = f"(env -i setsid {read} &)"
    both = 'until [ "$(wc -l < "$OUT/got")" = 2 ]; do sleep 0.1; done'
    cli.plan([step("a")], {"read.py": READER}, f'{read}; {orphaned}; {both}; echo ok > "$WAVECARD_OUTPUT"')
    running = cli.start("run", "plan.json", "--port", 0, "--no-browser")
    link = running.link()
    wait_for(lambda: len(cli.lines("got")) == 2, "the agent's two tries")
    assert cli.lines("got") == ["403 Agents cannot sign in"] * 2
    running.expect("An agent or a check opened a sign-in link")
    assert requests.get(link, timeout=60).url.endswith("/jobs/job/")
    assert requests.get(link, timeout=60).status_code == 403


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells who holds a connection")
def test_behind_a_proxy_no_link_goes_to_a_log(cli):
    server = cli.start("serve", "--port", 0, "--no-browser", WAVECARD_URL="https://cards.example.org")
    assert server.link() == "https://cards.example.org"


def test_login_says_whose_link_it_prints_and_keeps_the_link_alone_on_standard_output(cli):
    cli.env |= {"WAVECARD_URL": "https://cards.example.org", "LOGNAME": "boss"}
    cli("user", "add", "rita", "--no-password")
    named, bare = cli("login", "Rita"), cli("login")
    assert re.fullmatch(r"https://cards\.example\.org/sign-in/\S+\n", named.stdout)
    assert "signs in rita (viewer)" in named.stderr
    assert "signs in boss (operator)" in bare.stderr
    assert "wavecard login NAME" in bare.stderr
