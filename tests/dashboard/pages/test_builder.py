"""The form that writes a plan, as a browser would send it."""

import io
import json
import re
from html.parser import HTMLParser

import openpyxl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import QueryDict

from coordination.actions import keeping
from coordination.actions.submit import submit
from coordination.db import store
from coordination.models import Job
from coordination.plans.kept_checks import KeptCheck
from dashboard import uploads
from dashboard.onboarding import choosing
from dashboard.pages.builder.recipes import KINDS, Recipe
from tests.dashboard.pages.conftest import Visitor, words
from tests.dashboard.pages.test_new_job import zipped
from tests.support.documents import pdf

FIRMS = "id,Firm\n007,Acme\n008,Bolt\n"
ANSWERS = {"task": "Look up [Firm].", "column": "Sector"}


class Form(HTMLParser):
    """Holds the page, and sends back what its fields hold."""

    def __init__(self, visitor, url="/new/"):
        super().__init__()
        self.visitor, self.path = visitor, url.partition("?")[0]
        self.show(visitor.get(url))

    def show(self, response):
        self.response, self.text, self.stamp, self.fields, self.open = (
            response,
            words(response),
            None,
            {},
            None,
        )
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        name, kind = found.get("name"), found.get("type")
        if name == "start":
            self.stamp = found["value"]
        elif tag in ("select", "textarea"):
            self.open = self.fields.setdefault(name, [])
            self.open.append(None if tag == "select" else "")
        elif tag == "option" and self.open and ("selected" in found or self.open[-1] is None):
            self.open[-1] = found["value"]
        elif tag == "input" and kind != "file" and (kind not in ("radio", "checkbox") or "checked" in found):
            self.fields.setdefault(name, []).append(found.get("value", "on" * (kind == "checkbox")))

    def handle_data(self, data):
        if self.open and self.lasttag == "textarea":
            self.open[-1] += data.removeprefix("\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        self.open = None if tag in ("select", "textarea") else self.open

    def send(self, files=None, **fields):
        chosen = [
            SimpleUploadedFile(path, data.encode() if isinstance(data, str) else data)
            for path, data in (files or {}).items()
        ]
        sent = self.fields | {"files": chosen, "paths": json.dumps(list(files or ()))} | fields
        self.show(self.visitor.post(self.path, sent, follow=True))
        return self

    def reload(self):
        return Form(self.visitor, f"{self.path}?draft={self.fields['draft'][0]}")

    def start(self):
        assert self.stamp, self.text
        return self.send(start=self.stamp).response.context["job"]

    @property
    def orders(self):
        assert "submission" in self.response.context, self.text
        return self.response.context["submission"].expansion.orders


@pytest.fixture(autouse=True)
def _machine(settings, tmp_path, monkeypatch):
    settings.WAVECARD_HOME = tmp_path
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    monkeypatch.setattr(choosing, "found", lambda: {"anthropic": choosing.named("anthropic")})


def filled(visitor, files=None, **fields):
    return Form(visitor).send(files or {"firms.csv": FIRMS}).send(**ANSWERS | fields)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    sheet.row_dimensions[3].hidden = True
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def test_a_pilot_a_budget_a_check_and_the_strict_sandbox_are_set_already(ada):
    form = filled(ada)
    assert "2 rows id Firm 007 Acme 008 Bolt" in form.text
    assert re.search(r"firms: 2 rows \$[\d.]+ to \$[\d.]+ estimated", form.text)
    assert not Job.objects.exists()
    plan = store.plan(form.start())
    (step,) = plan.steps
    assert (plan.budget, step.pilot, plan.sandbox is not None, plan.agents["agent"].tools) == (5, 5, True, [])
    assert step.checks[0].schema_["properties"] == {"Sector": {"type": ["string", "null"]}}
    assert [order.key for order in Job.objects.get().orders.order_by("key")] == ["firms/007", "firms/008"]
    assert "firms-2: 2 rows" in filled(ada).text


def test_start_in_a_second_tab_leads_to_the_job_of_the_first(ada):
    first = filled(ada)
    second = first.reload()
    first.fields["opened"] = [""]  # in a browser, a preview leaves this field as the empty form had it
    assert first.start() == second.start() == Job.objects.get()


def test_a_job_keeps_the_name_of_its_step(ada):
    plan = filled(ada).response.context["entry"].plan.replace("id: firms", "id: lookup")
    uploads.start(uploads.prepare(plan, {"firms.csv": FIRMS.encode()}, None), "ada", agreed=True)
    assert [order.id for order in Form(ada, "/jobs/firms/change/").orders] == ["lookup/007", "lookup/008"]


@pytest.mark.parametrize(
    "name",
    ["Size (cm)", 'The "best"', "it's", "{{ x }}", "a]b[", "名前 😀", "back\\n", "two\nlines", "items"],
)
def test_any_column_and_any_braces_reach_the_brief_as_they_are_and_return_to_the_form(ada, name):
    label, quoted = " ".join(name.split()), name.replace('"', '""')
    task = f"{{{{ row }}}} {{{{{{ {{% x %}}\n  {{[{label}]}} \\ # {{"
    form = filled(ada, {"t*{{.csv": f'n,"{quoted}"\n1,{{{{ v }}}}\n'}, task=task, column=label)
    assert form.orders[0].task == task.replace(f"[{label}]", "{{ v }}")
    again = Form(ada, f"/jobs/{form.start().name}/change/")
    assert (again.fields["task"], again.fields["column"]) == ([task.replace("\n", "\r\n")], [label])
    assert "Keeps 1 order" in again.text


def test_a_line_break_of_old_mainframes_stays_in_the_task(ada):
    assert filled(ada, task="Wait\x85 for [Firm]").orders[0].task == "Wait\x85 for Acme"


def test_a_task_without_a_column_gets_the_row_and_a_mistyped_one_is_pointed_out(ada):
    form = filled(ada, task="Look up [Frim].")
    assert "[Frim] is no column, so it is sent as typed. Did you mean 'Firm'?" in form.text
    assert form.orders[0].task == 'Look up [Frim].\n\nThe row: {"id": "007", "Firm": "Acme"}'


@pytest.mark.parametrize(
    ("files", "doubt", "option", "firms"),
    [
        (
            {"a.xlsx": workbook(Old=[["Firm"], ["Gone"]], New=[["Firm"], ["Acme"]])},
            "Set “Sheet”.",
            {"sheet": "New"},
            ["Acme"],
        ),
        (
            {"a.xlsx": workbook(All=[["Firm"], ["Acme"], ["Bolt"]])},
            "The sheet hides 1 of its 2 rows",
            {"hidden": "skip"},
            ["Acme"],
        ),
        ({"a.csv": "Firm\nDvořák\n".encode("cp1250")}, "“Encoding”", {"encoding": "cp1250"}, ["Dvořák"]),
        ({"a.csv": "Report,,\nFirm,a,b\nAcme,1,2\n"}, "“Header row”", {"header_row": "2"}, ["Acme"]),
        ({"a.csv": "Firm,a\nAcme,1\nTotal,1\n"}, "set “Cells” to 1:2.", {"cells": "1:2"}, ["Acme"]),
    ],
)
def test_a_doubt_about_a_table_comes_with_the_field_that_settles_it(ada, files, doubt, option, firms):
    form = filled(ada, files, task="[Firm]")
    assert (doubt in form.text, option.keys() <= form.fields.keys()) == (True, True), form.text
    assert 'id="options" class="fold" open' in form.response.text
    assert [order.task for order in form.send(**option).orders] == firms
    assert doubt not in form.text


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        ({"task": " "}, "Write the task."),
        ({"column": ""}, "Name a column of the result."),
        ({"column": ["a", "A"], "kind": ["text"] * 2, "detail": [""] * 2}, "Two columns are called 'A'."),
        ({"kind": "choice"}, "List the choices of 'Sector'"),
        ({"budget": "-1"}, "Budget, in US dollars: Ensure"),
        ({"encoding": "klingon"}, "'klingon' is not a known encoding"),
        ({"header_row": "top"}, "Header row: Give a row's number"),
        ({"agent": "other", "model": "anthropic:unheard-of"}, "price is not known"),
        ({"agent": "other", "model": "anthropic:new", "price_in": "3", "budget": ""}, "Give both prices"),
        ({"agent": "other", "model": "antropic:x"}, "Did you mean 'anthropic'?"),
        ({"agent": "local", "local_model": "small", "address": "nowhere"}, "its address with http://"),
    ],
)
def test_a_mistake_is_named_and_a_reload_loses_nothing(ada, fields, told):
    form = filled(ada, **fields)
    assert (told in form.text, form.stamp) == (True, None), form.text
    again = form.reload()
    assert again.text == form.text
    for name, value in (ANSWERS | fields).items():
        assert again.fields[name] == (value if isinstance(value, list) else [value])


def test_a_draft_is_its_owners_alone(ada):
    form = filled(ada)
    form.visitor = Visitor("eve", "operator")
    assert "Acme" not in form.reload().text


def test_start_takes_only_what_was_shown_and_only_once(ada):
    form = filled(ada)
    assert "not what was checked" in form.send(start=form.stamp, task="Praise [Firm].").text
    press = form.fields | {"start": form.stamp}
    assert [ada.post("/new/", press).url for _ in range(2)] == ["/jobs/firms/"] * 2
    assert "Another job has this name." in filled(ada, name="firms").text


def test_documents_keep_their_folders_and_a_bad_one_can_be_removed(ada):
    files = {"in/a/x.pdf": pdf("One"), "in/b/x.pdf": pdf("Two", locked=True), "in/.DS_Store": "\0"}
    form = Form(ada).send(files)
    assert "Left out 1 hidden file" in form.text
    form.send(task="Sum it up.", shape="files", ending="txt")
    assert ("in/b/x.pdf is protected" in form.text, "tick Remove" in form.text) == (True, True)
    form.send({"more.zip": zipped({"c.txt": "Three"}).read()}, remove="in/b/x.pdf")
    assert [order.id for order in form.orders] == ["files/c.txt", "files/in/a/x.pdf"]
    assert [list(order.writes) for order in form.orders] == [
        ["results/c.txt"],
        ["results/in/a/x.pdf.txt"],
    ]


@pytest.mark.parametrize(
    ("other", "results"), [("b.md", ["a.txt", "b.md.txt"]), ("a", ["a.txt", "a.txt.txt"])]
)
def test_a_result_keeps_its_files_name_unless_two_would_share_it(ada, other, results):
    form = Form(ada).send({"a.txt": "One", other: "Two"}).send(task="Sum it up.", shape="files", ending="txt")
    assert [list(order.writes) for order in form.orders] == [[f"results/{name}"] for name in results]
    form.send(start=form.stamp)
    assert Recipe.of(store.plan(Job.objects.get())).ending == "txt"


@pytest.mark.parametrize(
    ("files", "told"),
    [
        ({"plan.yaml": "x", "a.md": "x"}, "plan.yaml is among them"),
        ({"a.zip": "no zip"}, "The zip cannot be read"),
        ({"a//b.md": "x"}, "'a//b.md' cannot be used"),
    ],
)
def test_files_that_cannot_be_taken_leave_the_form_as_it_was(ada, files, told):
    form = filled(ada).send(files)
    assert form.text.count(told) == 1
    assert [order.task for order in form.reload().orders] == ["Look up Acme.", "Look up Bolt."]


def test_every_answer_returns_to_the_form_when_the_job_is_changed(ada):
    details = ["a, b; 007; true" if kind == "choice" else "1e3" for kind in KINDS]
    answers = {
        "column": [f"z{kind}" for kind in KINDS],
        "kind": list(KINDS),
        "detail": details,
        "pilot": ["1"],
    }
    answers |= {"agent": ["local"], "local_model": ["a:b"], "address": ["http://127.0.0.1:9/v1"]}
    answers |= {"budget": ["0.5"], "delimiter": ["tab"], "header_row": ["1"], "key": ["Firm"]}
    form = filled(ada, {"firms.csv": FIRMS.replace(",", "\t")}).send({"a*{{.md": "A guide"})
    form.send(**answers, blanks=[], strict=[])
    assert "Sent along with every row: a*{{.md." in form.text
    assert "2 rows Free" in form.text
    text = form.response.context["entry"].plan
    again = Form(ada, f"/jobs/{form.start().name}/change/")
    assert {name: again.fields[name] for name in answers} == answers
    assert again.response.context["entry"].plan == text
    assert [Form(ada).fields[name] for name in ("agent", "local_model", "address")] == [
        ["local"],
        ["a:b"],
        ["http://127.0.0.1:9/v1"],
    ]


def test_rows_that_are_added_below_the_cells_are_pointed_out(ada):
    filled(ada, {"firms.csv": f"{FIRMS}Total,2\n"}, cells="1:3").start()
    longer = Form(ada, "/jobs/firms/change/").send({"firms.csv": f"{FIRMS}009,Cogs\nTotal,3\n"})
    assert "leaves out 1 row like those above. To read to row 4, set “Cells” to 1:4." in longer.text


def test_a_job_on_new_files_names_the_kept_checks_that_it_lacks(ada):
    check = KeptCheck("firms", {"absent": ["Dear"]})
    submit(keeping.resubmission(filled(ada).start(), add=[check]), "ada", agreed=True)
    assert re.search('will lack the checks kept on firms: .*"Dear"', Form(ada, "/new/?like=firms").text)


def test_a_finished_job_takes_more_rows_or_runs_on_new_files(ada, line):
    line.name = filled(ada).start().name
    line.run()
    line.answer("accept")
    assert "Add rows Run on new files" in ada.read("/jobs/firms/")
    longer = Form(ada, "/jobs/firms/change/").send({"firms (1).csv": f"{FIRMS}001,Cogs\n"})
    assert "0 redone 1 new 2 kept 0 dropped" in longer.text
    longer.start()
    assert sorted(line.statuses().values()) == ["done", "done", "ready"]

    other = Form(ada, "/new/?like=firms").send({"shops.csv": "Firm\nDyn\n"})
    assert [order.task for order in other.orders] == ["Look up Dyn."]
    assert other.start().name == "shops"


@pytest.mark.parametrize(
    ("old", "new", "in_form"),
    [("pilot: 5", "pilot: 1", True), ("pilot: 5", "attempts: 1", False), ('"] }}', '"] | upper }}', False)],
)
def test_the_plan_can_be_edited_and_the_form_then_opens_only_if_it_can_say_it_all(ada, old, new, in_form):
    form = filled(ada)
    text, token = form.response.context["entry"].plan, form.fields["draft"][0]
    assert QueryDict(f"a={re.search('utf-8,([^ >]*).>', form.response.text)[1]}")["a"] == text
    form.send(edit="")
    assert form.fields["plan"] == [text.replace("\n", "\r\n")]
    assert Form(ada, f"/new/?draft={token}").fields["task"] == [ANSWERS["task"]]
    job = form.send(plan=text.replace(old, new)).start()
    assert new in uploads.plan_text(job)
    assert ("task" in Form(ada, "/jobs/firms/change/").fields) == in_form


def test_with_no_agent_the_page_says_how_to_get_one(ada, monkeypatch):
    monkeypatch.setattr(choosing, "found", dict)
    form = filled(ada)
    assert ("A local model is free." in form.text, "Choose an agent." in form.text) == (True, True)


def test_a_server_named_in_the_environment_lacks_a_model_and_not_a_key(ada, monkeypatch):
    monkeypatch.setattr(choosing, "found", dict)
    assert "No agent was found" in Form(ada).text
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    said = Form(ada).text
    assert ("write openai:NAME" in said, "OPENAI_API_KEY" in said) == (True, False)
