import pytest

from tests.support import ROOT
from tide_operator.cli import main
from tide_operator.settings import Settings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pasued: true", "pasued: unknown key; did you mean 'paused'?"),
        ("skipBefore: 2026-03-07T09:00", "skipBefore: '2026-03-07T09:00' has no time zone"),
        ("lease: {duration: 3s}", "lease.duration: must be at least twice `renew`"),
        ("retention: {runs: 90}", "retention.runs: 90 is not a duration"),
        ("- a", "must be a map of settings"),
        ("a: [", "is not valid YAML"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, capsys, text, message):
    (tmp_path / "settings.yaml").write_text(text)
    assert main(["operator", "--config", str(tmp_path / "settings.yaml")]) == 2
    assert message in capsys.readouterr().err


def test_the_manual_lists_every_setting():
    manual = (ROOT / "docs/operating.md").read_text()
    for field in Settings.model_fields.values():
        assert f"| `{field.alias}" in manual
