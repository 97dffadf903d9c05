import json
import random
from contextlib import closing
from datetime import date, datetime, time, timedelta

import apsw
import pytest

from chatledger.model.content import FileChange, Git, ToolCall, ToolResult
from chatledger.model.record import now
from chatledger.model.reports import Purge
from chatledger.model.search import Search
from chatledger.rules.search import query
from chatledger.store.search import find
from tests.chats import START, all_bytes, request, session, turn, write


@pytest.fixture
def chats(ledger):
    """Stores a chat for each name, among others about nothing. Returns a search that gives names."""
    rng = random.Random(1)
    for n in range(12):
        filler = " ".join(rng.choices(["lorem", "ipsum", "dolor", "amet", "the"], k=8))
        ledger.append(turn("1", filler, f"filler {n}", response=filler, asked_at=START))

    def store(**prompts):
        for name, prompt in prompts.items():
            fields = {"prompt": prompt} if isinstance(prompt, str) else prompt
            ledger.append(turn("1", session_id=name, **{"asked_at": START} | fields))
        return search

    def search(text, any=True, **more):
        names = {about.id: about.session_id for about in ledger.conversations()}
        return [
            names[h.conversation_id] for h in ledger.search(Search(query=text, any=any, **more))
        ]

    return store


def test_a_hit_needs_only_some_words_and_more_of_them_rank_higher(chats):
    search = chats(one="a slow page", two="the upload is slow", three="slow upload of a photo")
    assert search("why was the photo upload slow") == ["three", "two", "one"]
    assert search("photo upload slow", any=False) == ["three"]


def test_other_forms_of_a_word_are_found_below_the_form_that_was_typed(chats):
    search = chats(typed="we retried it", stem="we retry it")
    assert search("retried") == ["typed", "stem"]
    assert search("retried", any=False) == ["typed"]


@pytest.mark.parametrize("any", [True, False])
def test_a_whole_word_ranks_above_a_part_of_one(chats, any):
    whole = {"prompt": "hi", "response": "Use RAG. " + "lorem " * 300}
    search = chats(whole=whole, part={"prompt": "average", "asked_at": now()}, camel="a myRagIndex")
    assert search("rag", any) == ["camel", "whole", "part"]


def test_identifiers_are_split_in_the_text_and_in_the_query(chats):
    search = chats(camel="call _parseHTTPHeaders", snake="call parse_http_header", prose="a header")
    assert set(search("parse http headers")[:2]) == {"camel", "snake"}
    assert search("parseHTTPHeaders") == ["camel", "snake", "prose"]


def test_words_side_by_side_rank_above_the_same_words_apart(chats):
    search = chats(together="race condition or test", apart="condition or test race")
    assert search("race condition") == ["together", "apart"]
    assert search('"race condition"') == ["together"]


def test_symbols_count(chats):
    search = chats(cpp="port it to C++ for me now", c="in C")
    assert search("c++") == ["cpp"]
    assert search("c#") == []
    assert search("c")[0] == "c"
    assert search("++") == ["cpp"]


def test_chinese_is_matched_by_pairs_of_characters(chats):
    search = chats(width="请把寬度改成一百", other="温度很高")
    assert search("寬度太大") == ["width"]
    assert set(search("度")) == {"width", "other"}


def test_a_title_and_the_name_of_an_edited_file_count(chats):
    read = ToolCall(name="Read", action="read", files=("/src/invoice_totals.py",))
    edit = ToolCall(
        name="Edit", action="edit", files=read.files, changes=(FileChange(file=read.files[0]),)
    )
    search = chats(
        edited={"prompt": "go on", "tool_calls": (edit,)},
        read={"prompt": "go on", "tool_calls": (read,)},
        named={"prompt": "go on", "title": "Shipping labels"},
    )
    assert search("invoice total") == ["edited", "read"]
    assert search("label printer") == ["named"]


@pytest.mark.parametrize("typo", ["migartion", "migraton", "migrattion", "nigration"])
def test_a_near_spelling_is_tried_only_for_a_word_that_matches_nothing(chats, ledger, typo):
    search = chats(meant="run the migration", form="a form", farm="a farm")
    assert search(typo) == ["meant"]
    assert ledger.search(Search(query=typo, any=True))[0].matches == ("migration",)
    assert search(typo, any=False) == []
    assert search("farm") == ["farm"]


def test_one_long_chat_does_not_push_the_others_out(chats, ledger):
    search = chats(short="the cache is stale, and other things too")
    for n in range(30):
        ledger.append(turn(str(n), "stale cache", "long", asked_at=START + n))
    assert search("stale cache", limit=3) == ["long", "short", "long"]


@pytest.mark.parametrize("any", [True, False])
def test_a_match_of_today_is_first_after_an_import_of_many_old_ones(
    chats, ledger, tmp_path, monkeypatch, any
):
    monkeypatch.setattr(find, "POOL", 30)
    search = chats(today={"prompt": "deploy it", "response": "Fine", "asked_at": now()})
    old = [request(f"q{n}", n, "deploy it", "Fine") for n in range(100)]
    ledger.import_files(
        [write(tmp_path / f"{n}.json", session(r, id=n)) for n, r in enumerate(old)]
    )
    assert search("deploy", any)[0] == "today"
    assert len(search("deploy", any, limit=500)) == 101
    assert search("deploy", any, after=START + 10**9) == ["today"]


def test_code_is_found_as_it_was_written_and_shown_without_json(chats, ledger):
    code = 'if name == "a\\b":\n\tprint("héllo")'
    call = ToolCall(name="mcp_run", arguments=json.dumps({"steps": [{"script": code}]}))
    search = chats(code={"prompt": "go", "tool_calls": (call,)})
    for text in ('print("héllo")', 'name == "a\\b":', '"a\\b":'):
        assert search(text, any=False) == ["code"]
    assert ledger.search(Search(query="print("))[0].snippet == 'if name == "a\\b": print("héllo")'


@pytest.mark.parametrize(
    ("answer", "text", "shown"),
    [
        ("## A **bold** `needle`\n- see [docs](http://x.y)", "needle", "A bold needle see docs"),
        ("| a | b |\n|---|---|\n| needle | 2 |", "needle", "a · b needle · 2"),
        ("```py\n# needle\nf(**a, **b)\n```\n**Done**", "needle", "# needle f(**a, **b) Done"),
        ("See [docs](http://needle.y)", "needle", "See [docs](http://needle.y)"),
        ('Links: [{"title":"needle","n":2}]', "needle", "Links: title: needle, n:2"),
        ("average " * 40 + "then a rag", "rag", "…average average then a rag"),
    ],
)
def test_a_snippet_is_plain_text_that_holds_the_match(ledger, answer, text, shown):
    ledger.append(turn("1", response=answer))
    assert ledger.search(Search(query=text))[0].snippet == shown


def test_filters_take_any_case_and_days_ago(chats, ledger):
    def day(ago):
        return int(datetime.combine(date.today() - timedelta(ago), time(12)).timestamp() * 1000)

    search = chats(
        new={"prompt": "word", "asked_at": day(1), "git": Git(branch="Fix/Login")},
        old={"prompt": "word", "asked_at": day(10), "model": "GPT-5"},
    )
    ledger.pin("old")
    for text, expected in {
        "After:yesterday": "new",
        "after:7D": "new",
        "before:1w": "old",
        "BRANCH:fix/login": "new",
        "is:Pinned": "old",
        "Model:gpt": "old",
    }.items():
        assert search(f"word {text}") == search(f"word {text}", any=False) == [expected]
        assert search(text)[0] == expected
        assert expected in [about.session_id for about in ledger.filtered(Search(query=text))]
    assert [about.session_id for about in ledger.filtered(Search(branch="login"))] == ["new"]


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("after:31/01/2026", "after: takes a day such as"),
        ("is:starred", "is:pinned"),
        ("worksapce:shop", "workspace:"),
        ("agent:codex", "source:"),
        ("error:timeout std::io http://x C:\\tmp model:gpt", None),
    ],
)
def test_a_mistaken_filter_gets_a_hint(text, hint):
    hints = query.parse(Search(query=text)).hints
    assert [hint in each for each in hints] == ([True] if hint else [])


def test_a_search_neither_waits_for_a_writer_nor_misses_a_new_turn(chats, db):
    search = chats(new="a needle")
    with closing(apsw.Connection(str(db))) as other:
        other.execute("BEGIN IMMEDIATE")
        assert search("needle") == search("eedle", any=False) == ["new"]


def test_a_purged_word_goes_from_every_index_though_its_stem_stays(chats, ledger, db):
    result = ToolResult(text="zzqconnections")
    call = ToolCall(name="fetch", result=result)
    search = chats(kept="zzqconnect", purged={"prompt": "myZzqWord ~~^^", "tool_calls": (call,)})
    assert len(search("zzqconnections")) == 2
    ledger.purge(Purge(text="zzqconnections"))
    left = all_bytes(db).lower()
    assert [word for word in (b"nections", b"zzqword") if word in left] == []
    assert search("qconnec", any=False) == ["kept"]


def test_an_overlong_word_is_found_by_its_start_and_takes_little_room(chats, ledger, db):
    word = random.Random(1).randbytes(5000).hex()
    search = chats(long={"prompt": "decode this", "response": f"key={word}."})
    for text in (word, word[:30], word[10:40], f"key={word[:100]}"):
        assert search(text) == search(text, any=False) == ["long"]
    with closing(apsw.Connection(str(db))) as file:
        assert file.execute("SELECT max(length(term)) FROM search_terms").get == 64
