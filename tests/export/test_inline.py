"""Plain text in a heading or a list item reads the same once its Markdown is rendered."""

import pytest

from chatledger.export import escape, prose


@pytest.mark.parametrize("text", ["a/__init__.py", "___a___", "_a_ b__ __c", "a_b__c", "__"])
def test_underscores_are_no_emphasis(text):
    assert prose.parser().renderInline(escape.inline(text)) == text
