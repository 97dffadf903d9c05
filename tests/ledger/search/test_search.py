import random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from chatledger.ledger import LedgerService, recovery
from chatledger.model.content import Attachment, ToolCall, ToolResult
from chatledger.model.reports import Purge
from chatledger.model.search import Search
from chatledger.rules.search import words
from tests.chats import START, all_bytes, request, session, turn, write

DAY = 86_400_000


def found(ledger, query="", **filters):
    """The prompts of the turns that are found, in order."""
    hits = ledger.search(Search(query=query, **filters))
    return [
        next(t.prompt for t in ledger.conversation(h.conversation_id).turns if t.id == h.turn_id)
        for h in hits
    ]


@pytest.fixture(params=["just stored", "indexed"])
def settle(request, ledger):
    """A search must give the same whether or not the background has indexed the turns."""
    return ledger.upkeep.run if request.param == "indexed" else lambda: None


TEXTS = {
    "html": "Open index.html in a browser",
    "apart": "The index of the html files",
    "dont": "I don't know",
    "cpp": "Written in C++ long ago",
    "c": "Written in C, not in D",
    "camel": "Call getUserAccountById first",
    "snake": "set max_retry_count",
    "russian": "Привет, МИР",
    "chinese": "请把寬度改成一百",
    "accent": "Un café à Zürich",
    "emoji": "Ship it 🚀 now",
    "operator": 'a NEAR(b) OR "c" *',
}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("index.html", ["html"]),
        ("html index", ["apart", "html"]),
        ('"index of"', ["apart"]),
        ("don't", ["dont"]),
        ("C++", ["cpp"]),
        ("accountby", ["camel"]),
        ("getUser", ["camel"]),
        ("retry_co", ["snake"]),
        ("ПРИВЕТ мир", ["russian"]),
        ("ривет", ["russian"]),
        ("寬度", ["chinese"]),
        ("百", ["chinese"]),
        ("cafe zurich", ["accent"]),
        ("🚀", ["emoji"]),
        ("NEAR(b)", ["operator"]),
        ("*", ["operator"]),
        ("absent", []),
    ],
)
def test_any_text_is_a_query(ledger, settle, query, expected):
    for at, (name, text) in enumerate(TEXTS.items()):
        ledger.append(turn(name, f"#{at}", name, response=text, asked_at=START + at, title="-"))
    settle()
    assert found(ledger, query) == [f"#{list(TEXTS).index(name)}" for name in expected]


def test_prompts_rank_above_titles_answers_and_tool_output(ledger, settle):
    call = ToolCall(name="fetch", result=ToolResult(text="a needle here"))
    ledger.append(turn("1", "needle asked earlier", "a", asked_at=START))
    ledger.append(turn("1", "needle asked lately", "b", asked_at=START + 1))
    ledger.append(turn("1", "named", "c", title="Needle work", asked_at=START + 2))
    ledger.append(turn("1", "answered", "d", response="The needle", asked_at=START + 3))
    ledger.append(turn("1", "called", "e", tool_calls=(call,), asked_at=START + 4))
    settle()
    order = ["needle asked lately", "needle asked earlier", "named", "answered", "called"]
    for limit in range(1, 6):
        assert found(ledger, "needle", limit=limit) == order[:limit]
    hits = ledger.search(Search(query="needle"))
    assert [hit.field for hit in hits] == ["prompt", "prompt", "title", "answer", "tool"]
    assert hits[-1].snippet == "a needle here"


def test_each_filter_narrows_also_from_within_the_query(ledger, settle):
    ledger.append(turn("1", "word plain", "a", asked_at=START))
    ledger.append(
        turn(
            "1",
            "word special",
            "b",
            asked_at=START + 10 * DAY,
            model="copilot/GPT-5",
            tool_calls=(ToolCall(name="read_file", files=("/src/retry.py",)),),
            attachments=(Attachment(name="notes.md"),),
        ),
        workspace="/home/me/Shop",
        source="python",
    )
    settle()
    filters = {"workspace": "shop", "source": "python", "model": "gpt-5", "tool": "read_f"}
    for name, value in [*filters.items(), ("file", "retry.py"), ("file", "notes")]:
        assert found(ledger, "word", **{name: value}) == ["word special"]
        assert found(ledger, f"word {name}:{value}") == ["word special"]
        assert found(ledger, f"{name}:{value}") == ["word special"]
        assert found(ledger, f"word {name}:other") == []
    assert found(ledger, "word after:2023-11-20") == ["word special"]
    assert found(ledger, "word", before=START + DAY) == ["word plain"]
    assert found(ledger) == ["word special", "word plain"]


def test_a_superseded_turn_is_found_and_marked(ledger, settle):
    ledger.append(turn("1", "old wording"))
    ledger.append(turn("2", "new wording", replaces_turn_id="1"))
    settle()
    hits = ledger.search(Search(query="wording"))
    assert [(h.snippet, h.superseded) for h in hits] == [
        ("new wording", False),
        ("old wording", True),
    ]


def test_an_answer_that_grew_is_found_once_by_its_latest_words(ledger):
    ledger.append(turn("1", response="early", state="running"))
    ledger.upkeep.run()
    ledger.append(turn("1", response="early and late"))
    for _ in range(2):
        assert (found(ledger, "early"), found(ledger, "late")) == (["1"], ["1"])
        ledger.upkeep.run()


def test_a_snippet_shows_the_match_in_a_long_answer(ledger):
    ledger.append(turn("1", response="Straße " * 500 + "the\nNeedle is here " + "more " * 500))
    (hit,) = ledger.search(Search(query="needle"))
    assert "the Needle is here" in hit.snippet
    assert (hit.snippet[0], hit.snippet[-1], len(hit.snippet) < 170) == ("…", "…", True)


@pytest.mark.parametrize("how", ["delete", "text", "all"])
def test_no_word_of_a_removed_turn_stays_in_the_index(ledger, db, tmp_path, how):
    chats = [
        session(request(f"q{n}", n, answer=f"Filler{n} " + "ZZQMarker" * (n == 7)), id=n)
        for n in range(1, 30)
    ]
    for n, chat in enumerate(chats):
        ledger.import_files([write(tmp_path / f"{n}.json", chat)])
    (hit,) = ledger.search(Search(query="qmarker"))
    assert b"zzqmarker" in all_bytes(db)
    if how == "delete":
        ledger.delete(hit.conversation_id)
    else:
        ledger.purge(Purge(all=True) if how == "all" else Purge(text="ZZQMarker"))
    left = all_bytes(db).lower()
    assert [part for part in (b"zzq", b"qmarker") if part in left] == []
    assert found(ledger, "qmarker") == []
    assert found(ledger, "iller8") == ([] if how == "all" else ["q8"])
    assert recovery.verify(db).findings == []


PIECES = ["ab", "abc", "bcd", "Abcde", "x1", "é", "Ж", "жук", "寬", "度", "+", "++", ".", "_", "'"]


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    rng = random.Random(5)
    texts = [f"{n} " + "".join(rng.choices([*PIECES, " ", " "], k=12)) for n in range(200)]
    with LedgerService(tmp_path_factory.mktemp("search") / "ledger.db") as ledger:
        for n, text in enumerate(texts):
            ledger.append(turn(str(n), text))
        ledger.upkeep.run()
        yield ledger, texts


@settings(max_examples=300)
@given(
    st.text() | st.lists(st.sampled_from([*PIECES, *'" *:()-^{}\0', "OR", "file:"])).map("".join)
)
@example("\ud800")
@example("a " * 3000)
@example("after:0001-01-01 before:9999-12-31")
@example("x" * 100_000)
@example(" ".join("\x01" * n for n in range(1, 42)) + " abc")
def test_no_query_raises(varied, query):
    ledger, _ = varied
    assert len(ledger.search(Search(query=query, limit=3))) <= 3


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join))
def test_the_index_finds_what_a_scan_of_the_text_does(varied, query):
    """The one limit: fewer than three letters are found only at the start of a word."""
    ledger, texts = varied
    term = words.fold(query)
    hits = {hit.number - 1 for hit in ledger.search(Search(query=query, limit=1000))}
    holding = {n for n, text in enumerate(texts) if term in words.fold(text)}
    first = "".join(words.tokens(term)[:1])
    if 0 < len(first) < 3 and term.startswith(first) and not words.stands_alone(first):
        assert holding >= hits >= {n for n in holding if f" {term}" in words.fold(texts[n])}
    else:
        assert hits == holding
