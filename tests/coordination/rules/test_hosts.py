import pytest

from coordination.rules.hosts import Host


@pytest.mark.parametrize(
    ("listed", "asked", "allowed"),
    [
        ("Example.com", "EXAMPLE.com.:443", True),
        ("example.com", "a.example.com:443", False),
        ("example.com", "example.com.other.test:443", False),
        ("*.example.com", "a.b.example.com:80", True),
        ("*.example.com", "badexample.com:80", False),
        ("example.com:8443", "example.com:443", False),
        ("bücher.example", "xn--bcher-kva.example:443", True),
        ("localhost:5432", "[::1]:5432", True),
        ("localhost:5432", "[::ffff:127.0.0.1]:5432", True),
        ("localhost", "127.0.0.2:80", False),
        ("*", "example.com:22", True),
    ],
)
def test_an_entry_allows_only_what_it_names(listed, asked, allowed):
    assert Host.parse(asked).is_among([Host.parse(listed)]) == allowed


@pytest.mark.parametrize(
    "text",
    ["", "https://a.com", "a.com/b", "me@a.com", "a.com:x", "a.com:0", "a b", "a.*.com", "::1", "a\n.com"],
)
def test_what_is_not_a_host_is_refused_with_an_example(text):
    with pytest.raises(ValueError, match="Write it like example"):
        Host.parse(text)


@pytest.mark.parametrize(
    ("url", "entry"),
    [("https://k@a.com/v1", "a.com"), ("http://localhost/", "localhost:80"), ("http://[::1]:81", "[::1]:81")],
)
def test_the_entry_for_an_address_allows_it(url, entry):
    assert str(Host.of_url(url)) == entry
    assert Host.of_url(url).is_among([Host.parse(entry)])
