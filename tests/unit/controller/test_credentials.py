import pytest

from tide_operator.credentials import proxy_for


@pytest.mark.parametrize(
    ("server", "proxy"),
    [
        ("https://api.example:6443", "http://gate.example:3128"),
        ("https://192.0.2.7", "http://gate.example:3128"),
        ("http://api.example", None),
        ("https://api.corp.example:6443", None),
        ("https://198.51.100.1:443", None),
        ("https://127.0.0.1:6443", None),
        ("https://[::1]:6443", None),
        ("https://localhost:6443", None),
    ],
)
def test_the_proxy_is_the_one_that_kubectl_takes(monkeypatch, server, proxy):
    monkeypatch.setenv("http_proxy", "")
    monkeypatch.setenv("https_proxy", "gate.example:3128")
    monkeypatch.setenv("no_proxy", ".corp.example, 198.51.100.0/24")
    assert proxy_for(server) == proxy
