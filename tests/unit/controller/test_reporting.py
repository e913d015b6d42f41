from unittest.mock import Mock

from tide_operator.controller import reporting


async def test_news_gives_way_to_effects_for_a_while_and_an_edit_never(monkeypatch):
    monkeypatch.setattr(reporting, "_SETTLE_SECONDS", 0.001)
    monkeypatch.setattr(reporting, "_APART_SECONDS", 0)
    crowded = Mock(return_value=True)
    reporter = reporting.Reporter(None, None, None, None, None, paused=False, crowded=crowded)
    reporter.touch("a/news")
    reporter.edited(["a/edit"])
    assert (await reporter._next(), crowded.call_count) == (["a/edit"], 1)
    assert (await reporter._next(), crowded.call_count) == (["a/news"], 1 + reporting._MOST_YIELDS)
