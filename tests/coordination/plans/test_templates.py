import pytest

EACH = {"row": {"rows": "t.csv"}, "page": ["docs/a.md"], "n": {"range": 1}}


@pytest.fixture(autouse=True)
def _table(project):
    project.write({"t.csv": "items, Full Name ,evil\nNA,Ada,{{ n }}\n"})


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{{ row.items }} {{ row.ITEMS | lower }} {{ row['full name'] }} {{ row._key }}", "NA na Ada 1"),
        ("{{ row.evil }}", "{{ n }}"),
        ("{{ row }}", '{"items": "NA", "Full Name": "Ada", "evil": "{{ n }}"}'),
        ("{{ row.gone | default('none') }} {{ row.gone is defined }}", "none false"),
        ("{{ page.split('/')[-1].removesuffix('.md') }} {{ page | replace('.md', '.txt') }}", "a docs/a.txt"),
        ("{{ '%03d' | format(n) }} {{ '%d!' % n }} {{ 2 ** 3 * n }} {{ page[:4] ~ n }}", "001 1! 8 docs1"),
        (
            "{{ '-'.join(['a', 'b']) }} {{ ['b', 'a'] | sort | join(',') }} {{ 'x' if n > 1 else 'y' }}",
            "a-b a,b y",
        ),
        ('{{ "{{" }} a {{ "}}" }} {% raw %} {# b #} }}\n', "{{ a }} {% raw %} {# b #} }}\n"),
    ],
)
def test_an_expression_gives_its_text(project, template, text):
    assert project.orders({"each": EACH, "task": template})[0].task == text


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("9**(9**9)", "too large"),
        ("(9**999)**999", "too large"),
        ("'x' * 10**10", "too large"),
        ("10**10 * ['']", "too large"),
        ("[[]] * 10**10", "too large"),
        ("page.zfill(10**10)", "too large"),
        ("'%9999999999d' % n", "too large"),
        ("'%*d' | format(10**10, n)", "too large"),
        ("('x' * 10**6).replace('', 'x' * 10**6)", "too large"),
        ("('x' * 10**6) | replace('x', ['x' * 10**6])", "too large"),
        ("('x' * 10**6).join('x' * 10**6)", "too large"),
        ("('x' * 10**6) | join(d='x' * 10**6)", "without their names"),
        ("n | round(-10**10)", "too large"),
        ("page | center(10**10)", "no filter 'center'"),
        ("'{:9999999999}'.format(n)", "no 'format'"),
        ("range(10**10)", "no variable 'range'"),
        ("page.__class__", "no '__class__'"),
        ("page['__class__']", "no '__class__'"),
        ("page.upper", "Call a method"),
        ("row.keys", "no column 'keys'"),
        ("row.item", "Did you mean 'items'?"),
        ("row.gone | upper", "no column 'gone'"),
        ("page | truncate(1)", "expected length"),
        ("n / 0", "division by zero"),
        ("'\\x00'", "NUL"),
        ("row.Full Name", 'write {{ row["Full Name"] }}'),
        ("row.Kunden-Nr", 'write {{ row["Kunden-Nr"] }}'),
        ("n +", "not an expression"),
        ("", "not an expression"),
        ("'", "not closed"),
        ("(" * 200 + "n" + ")" * 200, "too intricate"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_or_greedy_expression_is_refused(project, expression, cause):
    assert cause in project.refusal({"each": EACH, "task": f"{{{{ {expression} }}}}"})


def test_work_is_bounded_over_the_whole_plan(project):
    step = {"each": {"n": {"range": 100_000}}, "task": "{{ ('x' * 10**6) | length }}"}
    assert "too much text" in project.refusal(step)
