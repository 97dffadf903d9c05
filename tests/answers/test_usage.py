"""Usage adds up the same in every grouping, counts a copy once, and never makes a figure up."""

import csv
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import asdict

from chatledger import Git, Ledger, LedgerError, ToolCall, ToolResult, Usage
from chatledger.ledger import LedgerService
from chatledger.model.answers.usage import Grouping, UsageGroup, UsageQuery
from chatledger.model.search import Search
from chatledger.rules.answers.prices import Estimator, Model, Price, PriceList, Provider
from tests.chats import START, guid, lines, push, request, session, snapshot, turn, write
from tests.witnesses import claude

SONNET, HAIKU = "claude-sonnet-4-5-20250929", "claude-haiku-4-5-20251001"
MILLION, DAY = 1_000_000, 86_400_000


def report(ledger, by="day", within=None, **filters):
    return ledger.usage.report(UsageQuery(by=by, within=within, filters=Search(**filters)))


def total(ledger, **filters):
    return report(ledger, **filters).total


def column(ledger, by, name):
    return {row.key: getattr(row, name) for row in report(ledger, by).rows}


counts = st.none() | st.integers(0, MILLION)
models = st.sampled_from([None, SONNET, HAIKU, "home-made"])
amounts = st.none() | st.floats(0, 50)
usages = st.builds(
    Usage,
    model=models,
    input_tokens=counts,
    cache_read_tokens=counts,
    cache_write_tokens=counts,
    output_tokens=counts,
    credits=amounts,
    cost_usd=amounts,
    partial=st.booleans(),
)
any_turn = st.fixed_dictionaries(
    {
        "session_id": st.sampled_from("abc"),
        "asked_at": st.integers(START, START + 3 * DAY),
        "model": models,
        "usage": st.lists(usages, max_size=3).map(tuple),
        "prompt_tokens": counts,
        "duration_ms": counts,
        "git": st.sampled_from([None, Git(branch="main"), Git(branch="main-2"), Git(commit="1")]),
        "workspace": st.sampled_from([None, "/a", "/b"]),
    }
)


@settings(max_examples=20)
@given(st.lists(any_turn, min_size=1, max_size=8))
def test_every_grouping_adds_up_to_the_same_total(turns):
    with tempfile.TemporaryDirectory() as folder, LedgerService(Path(folder, "x.db")) as ledger:
        for number, fields in enumerate(turns):
            ledger.append(turn(str(number), **fields))
        whole = total(ledger)
        assert whole.turns == len(turns)
        outputs = (used.output_tokens or 0 for fields in turns for used in fields["usage"])
        assert (whole.output_tokens or 0) == sum(outputs)
        for by in get_args(Grouping):
            grouped = report(ledger, by)
            assert grouped.total == whole
            for name, figure in asdict(whole).items():
                added = sum(getattr(row, name) or 0 for row in grouped.rows)
                assert added == pytest.approx(figure or 0)
            for row in grouped.rows:
                chats = report(ledger, "conversation", UsageGroup(by=by, key=row.key))
                assert asdict(chats.total).items() <= asdict(row).items()


def test_a_turn_with_several_models_counts_once_under_its_own(ledger):
    usage = (Usage(model=HAIKU, output_tokens=900), Usage(model=SONNET, output_tokens=10))
    calls = (
        ToolCall(name="a", exit_code=2),
        ToolCall(name="b", result=ToolResult(is_error=True), parent_call_id="a"),
        ToolCall(name="c", exit_code=0),
        ToolCall(name="d", exit_code=1, by_user=True),
    )
    ledger.append(turn("1", model=SONNET, usage=usage, tool_calls=calls, duration_ms=7))
    assert column(ledger, "model", "turns") == {SONNET: 1, HAIKU: 0}
    assert column(ledger, "model", "output_tokens") == {SONNET: 10, HAIKU: 900}
    assert column(ledger, "model", "failed_steps") == {SONNET: 2, HAIKU: 0}
    assert column(ledger, "branch", "duration_ms") == {None: 7}


def test_what_is_unknown_is_counted_and_never_zero(ledger, cli):
    ledger.append(turn("1", model=SONNET))
    ledger.append(turn("2", model="home-made", prompt_tokens=30, completion_tokens=4))
    found = json.loads(cli("usage", "--by", "model", "--json").stdout)
    unpriced, unused = found["rows"]
    assert (unused["inputTokens"], unused["estimatedCostUsd"]) == (None, None)
    assert (unpriced["inputTokens"], unpriced["outputTokens"]) == (30, 4)
    assert (unpriced["estimatedCostUsd"], unpriced["loggedCostUsd"]) == (None, None)
    assert (found["total"]["turnsWithoutUsage"], found["total"]["turnsWithoutPrice"]) == (1, 1)
    table = cli("usage", "--by", "model").stdout
    assert "$" not in table
    assert "Usage is unknown for 1 turn." in table
    assert "The price is unknown for 1 turn (home-made)." in table


@pytest.mark.parametrize("model", [SONNET, "copilot/claude-sonnet-4.5", f"us.anthropic.{SONNET}"])
def test_an_estimate_has_cache_prices_and_no_tier_for_long_calls(ledger, model):
    used = Usage(
        model=model,
        input_tokens=MILLION,
        cache_read_tokens=10 * MILLION,
        cache_write_tokens=3 * MILLION,
        hour_cache_write_tokens=MILLION,
        output_tokens=MILLION,
        reasoning_tokens=500,
    )
    ledger.append(turn("1", usage=(used,)))
    assert total(ledger).estimated_cost_usd == 3 + 10 * 0.3 + 2 * 3.75 + 6 + 15


def test_an_estimate_uses_the_price_of_its_day():
    model = Model(("equals", "m"), [Price(10, 0), Price(2, 0, since=START)])
    prices = Estimator(PriceList([Provider(("contains", ""), [model])]))
    used = Usage(cache_read_tokens=MILLION)
    assert [prices.dollars("m", used, at) for at in (START - 1, START)] == [10, 2]


def test_credits_are_the_logged_cost_of_their_whole_turn(ledger, tmp_path):
    by_model = [{"model": name, "inputTokens": MILLION} for name in (SONNET, HAIKU)]
    chat = session(request("a", copilotCredits=250, modelTotals=by_model))
    ledger.import_files([write(tmp_path / "a.json", chat)])
    found = total(ledger)
    assert (found.credits, found.logged_cost_usd, found.estimated_cost_usd) == (250, 2.5, None)


def exchange(name, at, follows, output, **more):
    answer = claude(f"{name}!", at + 1, [{"type": "text", "text": "Done"}], name, "assistant")
    answer["message"] |= {"id": name, "model": SONNET, "usage": {"output_tokens": output}}
    return [claude(name, at, name, follows) | more, answer | more]


def cost_state(dollars, output, started=1):
    used = {f"{SONNET}[1m]": {"outputTokens": output, "costUSD": dollars}}
    return {"type": "cost-state", "startTime": started, "modelUsage": used}


def test_claude_codes_running_cost_is_shared_among_its_turns_and_outlives_the_log(ledger, tmp_path):
    records = [
        *exchange("a", 1, None, 100),
        *exchange("b", 3, "a!", 300),
        *[cost_state(8, 400)] * 2,
        *exchange("c", 5, "b!", 100),
        cost_state(9, 500),
        *exchange("d", 7, "c!", 100),
        cost_state(20, 100, started=2),
        *exchange("crashed", 9, "d!", MILLION),
        *exchange("e", 11, "crashed!", MILLION),
        cost_state(70, MILLION + 100, started=2),
    ]
    log = write(tmp_path / "p" / f"{guid('claude /w')}.jsonl", lines(*records))
    ledger.import_files([log])
    [about] = ledger.conversations()
    costs = [each.usage[0].cost_usd for each in ledger.conversation(about.id).turns]
    assert costs == [2, 6, 1, 20, None, None]
    before = total(ledger)
    assert (before.logged_cost_usd, before.estimated_cost_usd) == (29, 30)
    log.unlink()
    ledger.import_files([log.parent])
    assert total(ledger) == before


def test_an_agents_fork_counts_its_shared_turns_once(ledger, tmp_path):
    original, fork = guid("claude /w"), guid("fork")
    own = [*exchange("a", 1, None, 100), *exchange("b", 3, "a!", 100), cost_state(2, 200)]
    copies = [
        record
        | {"sessionId": fork, "forkedFrom": {"sessionId": original, "messageUuid": record["uuid"]}}
        for record in own[:2]
    ]
    forked = [*copies, *exchange("c", 9, "a!", 100, sessionId=fork), cost_state(3, 300)]
    for name, records in {original: own, fork: forked}.items():
        write(tmp_path / "p" / f"{name}.jsonl", lines(*records))
    ledger.import_files([tmp_path / "p"])
    assert sorted(column(ledger, "conversation", "turns").values()) == [1, 2]
    assert (total(ledger).output_tokens, total(ledger).logged_cost_usd) == (300, 3)


def test_the_editors_fork_counts_once_also_after_its_original_is_deleted(ledger, tmp_path):
    asked = [request("a", 1, completionTokens=10), request("b", 2, state=2, result={})]
    copies = [
        each | {"requestId": f"request_{guid(n)}", "timestamp": START + DAY}
        for n, each in enumerate(asked)
    ]
    fork = session(*copies, request("c", START + DAY + 1, completionTokens=5), id="fork")
    ledger.import_files([write(tmp_path / "b.json", fork)])
    ledger.import_files([write(tmp_path / "a.json", session(*asked))])
    first, second = (ledger.find(guid(name)).id for name in ("chat", "fork"))
    assert column(ledger, "conversation", "turns") == {first: 2, second: 1}
    assert column(ledger, "conversation", "output_tokens") == {first: 10, second: 5}
    ledger.delete(first)
    assert (total(ledger).turns, total(ledger).output_tokens) == (3, 15)


def test_a_copy_from_continue_in_chat_is_no_new_turn(ledger, tmp_path):
    ledger.append(turn("1", response="An answer", completion_tokens=10))
    parent = {"replayParent": {"sessionId": "s", "turnId": "1"}}
    copy = request("copy", 5, "1", "An answer", metadata=parent)
    chat = session(copy, request("next", 6, completionTokens=3))
    ledger.import_files([write(tmp_path / "a.json", chat)])
    assert ledger.totals().turns == 3
    found = total(ledger)
    assert (found.turns, found.output_tokens, found.turns_without_usage) == (2, 13, 0)


def test_a_superseded_turn_cost_tokens_too(ledger, tmp_path):
    first, second = request("a", 1, completionTokens=10), request("b", 2, completionTokens=5)
    ledger.import_files([write(tmp_path / "a.jsonl", lines(snapshot(first), push(second, cut=0)))])
    assert ledger.conversations()[0].superseded_turns == 1
    assert (total(ledger).turns, total(ledger).output_tokens) == (2, 15)


def test_it_has_every_filter_of_search(ledger, cli):
    ledger.append(turn("0", session_id="other", asked_at=START, completion_tokens=1))
    chosen = turn(
        "1",
        asked_at=START + 9 * DAY,
        model=SONNET,
        completion_tokens=20,
        workspace="/work/shop",
        git=Git(branch="fix"),
        tool_calls=(ToolCall(name="grep", files=("/work/shop/cart.py",)),),
    )
    ledger.append(chosen, source="python")
    ledger.pin("s", True)
    given = "workspace=SHOP source=python model=sonnet tool=grep file=cart.py branch=fix pinned"
    expected = dict.fromkeys([*given.split(), "after=2023-11-20"], 20) | {"before=2023-11-20": 1}
    for option, output in expected.items():
        found = json.loads(cli("usage", f"--{option}", "--json").stdout)["total"]
        assert (found["turns"], found["outputTokens"]) == (1, output), option


def test_days_are_local(ledger, cli):
    ledger.append(turn("1", asked_at=START))  # 22:13 in UTC.
    days = [json.loads(cli("usage", "--json", TZ=zone).stdout) for zone in ("UTC0", "IST-5:30")]
    assert [found["rows"][0]["key"] for found in days] == ["2023-11-14", "2023-11-15"]


def test_csv_holds_no_formula(ledger, cli):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r\n=1", "a;=1", 'plain, "quoted"']
    for n, text in enumerate(texts):
        ledger.append(turn(str(n), text, session_id=str(n), git=Git(branch=text)))
    safe = {"'=1+1", "'+1", "'-1", "'@SUM(A1)", "'=1", "a;'=1", 'plain, "quoted"'}
    for by, name in {"branch": "key", "conversation": "title"}.items():
        rows = list(csv.DictReader(io.StringIO(cli("usage", "--by", by, "--csv").stdout)))
        assert {row[name] for row in rows} == safe
        assert {(row["turns"], row["inputTokens"]) for row in rows} == {("1", "")}


def test_the_table_fits_80_columns_and_prints_no_control_code(ledger, cli):
    used = Usage(model=SONNET, cache_read_tokens=987_654_321, output_tokens=12_345_678, credits=5)
    ledger.append(turn("1", usage=(used,), git=Git(branch="\x1b[2J" + "long-" * 30)))
    table = cli("usage", "--by", "branch", COLUMNS="80").stdout
    assert max(map(len, table.splitlines())) <= 80
    assert "\x1b" not in table
    assert " ".join(table.splitlines()[2].split()) == "Total 1 ? 988M ? 12.3M 0 ? 5 $0.05"


def test_an_empty_ledger_has_no_rows_and_makes_no_file(cli, db):
    found = json.loads(cli("usage", "--json").stdout)
    assert (found["rows"], found["total"]["turns"], found["total"]["inputTokens"]) == ([], 0, 0)
    assert not db.exists()


def test_the_api_and_the_protocol_give_the_same_report(sidecar):
    with Ledger() as ledger:
        ledger.append("s", "Hello", model=HAIKU, completion_tokens=MILLION)
        assert ledger.usage("model", "model:haiku after:1d").rows[0].estimated_cost_usd == 5
        with pytest.raises(LedgerError, match="only filters"):
            ledger.usage(filters="hello")
        with pytest.raises(LedgerError, match="by"):
            ledger.usage("week")
    [row] = sidecar.call("usage", by="conversation", within={"by": "model", "key": HAIKU})["rows"]
    assert (row["title"], row["estimatedCostUsd"]) == ("Hello", 5)
    every = ["day", "model", "conversation", "day"]
    one_by_one = [sidecar.call("usage", by=by) for by in every]
    assert sidecar.call("usageReports", groupings=every)["reports"] == one_by_one


@pytest.mark.slow  # It needs strace.
def test_an_estimate_opens_no_network_socket(ledger, tmp_path):
    ledger.append(turn("1", model=HAIKU, completion_tokens=MILLION))
    calls = tmp_path / "calls"
    watch = ["strace", "-f", "--seccomp-bpf", "-e", "trace=socket,openat", "-o", calls]
    said = subprocess.check_output([*watch, sys.executable, "-m", "chatledger", "usage"], text=True)
    assert "~$5.00" in said
    assert "prices.json" in calls.read_text()
    assert "socket(AF_INET" not in calls.read_text()
