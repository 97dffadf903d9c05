"""The audits of commands, secrets and removals."""

import json
from itertools import product

import pytest

from chatledger import Attachment, FileChange, Ledger, LedgerError, Response, Section, ToolCall
from chatledger.ledger import LedgerService
from chatledger.ledger.write.growing_turn import GrowingTurn
from chatledger.model.answers.audit import AuditFilters, AuditTimes
from chatledger.model.consent import Privacy
from chatledger.model.content import Content, ToolResult
from chatledger.model.record import now
from chatledger.model.reports import Purge
from chatledger.model.upkeep import LimitChange
from chatledger.rules.privacy import policy, secrets
from chatledger.rules.privacy.secret_contexts import CONTEXTS
from chatledger.rules.privacy.secret_shapes import ADDED, ORIGINAL
from chatledger.sources import read_file
from chatledger.store.write import parts
from tests.chats import (
    START,
    all_bytes,
    exported,
    guid,
    lines,
    request,
    session,
    tool_request,
    turn,
    turns,
    write,
)
from tests.witnesses import claude

TOKEN = "ghp_" + "q7Rw2Zk9" * 5
PASSWORD = "Xk29fjQ81mzPq"
EVERYTHING = AuditFilters()


def step(name, at, follows, tool, said, is_error=False, side=(), **given):
    """A tool call and its result in Claude Code's log. The result's name is `name` + "!"."""
    use = {"type": "tool_use", "id": name, "name": tool, "input": given}
    result = {"type": "tool_result", "tool_use_id": name, "content": said, "is_error": is_error}
    return [
        claude(name, at, [use], follows, "assistant", **dict(side)),
        claude(f"{name}!", at, [result], name, **dict(side)),
    ]


@pytest.fixture
def log(tmp_path):
    refusal = "The user doesn't want to proceed with this tool use. The tool use was rejected."
    records = [
        claude("p", 1, f"Deploy with {TOKEN}"),
        *step("a", 2, "p", "Bash", f"DB_PASSWORD={PASSWORD}", command="cat .env"),
        *step("b", 3, "a!", "Bash", "Exit code 2\nno rule", True, command="make"),
        *step("c", 4, "b!", "Write", "Done", file_path="/w/ci.yml", content=f"key: {TOKEN}\n"),
        *step("d", 5, "c!", "Bash", refusal, True, command="rm -r build"),
        claude("q", 9, "<bash-input>git status</bash-input>", "d!"),
    ]
    return write(tmp_path / "logs" / "chat.jsonl", lines(*records))


def test_commands_have_their_exit_codes_and_marks(ledger, log):
    ledger.import_files([log])
    found = ledger.audit.commands(EVERYTHING)
    assert [(c.number, c.command, c.exit_code, c.failed, c.denied, c.by_user) for c in found] == [
        (1, "cat .env", None, False, False, False),
        (1, "make", 2, True, False, False),
        (1, "rm -r build", None, False, True, False),
        (2, "git status", None, False, False, True),
    ]
    for filters, expected in [
        (AuditFilters(after=START + 8000), 1),
        (AuditFilters(file="ci.yml"), 3),
        (AuditFilters(source="codex"), 0),
    ]:
        assert len(ledger.audit.commands(filters)) == expected


def test_commands_of_sub_agents_and_other_shell_tools_are_listed(ledger):
    calls = (
        ToolCall(name="Task", id="t", action="delegate", subject="Look"),
        ToolCall(name="Bash", action="run", subject="ls", exit_code=0, parent_call_id="t"),
        ToolCall(name="mcp__box__exec", arguments='{"command": "uptime"}'),
        ToolCall(name="text_editor", arguments='{"command": "view"}'),
    )
    ledger.append(turn("one", tool_calls=calls))
    ledger.append(turn("two", tool_calls=calls[1:2]), Privacy(store_tool_output=False))
    assert [(c.command, c.exit_code, c.sub_agent) for c in ledger.audit.commands(EVERYTHING)] == [
        ("ls", 0, True),
        ("uptime", None, False),
        (None, 0, True),
    ]


def test_a_turn_that_an_agent_s_fork_shares_is_listed_once(ledger, tmp_path):
    for name, at in (("original", 7), ("fork", 6)):
        records = [
            claude("p", 1, f"Use {TOKEN}"),
            *step("a", 2, "p", "Bash", "ok", command="make"),
            claude(name, at, name, "a!"),
        ]
        own = [record | {"sessionId": guid(name)} for record in records]
        ledger.import_files([write(tmp_path / f"{name}.jsonl", lines(*own))])
    assert sorted(about.shared_turns for about in ledger.conversations()) == [0, 1]
    assert len(ledger.audit.commands(EVERYTHING)) == len(ledger.audit.secrets(EVERYTHING)) == 1
    (owner,) = (about for about in ledger.conversations() if not about.shared_turns)
    ledger.delete(owner.id)
    assert removals(ledger) == [("delete", owner.id, 2, None)]


def test_a_turn_that_the_editor_s_fork_copied_is_listed_once(ledger, tmp_path):
    asked = tool_request("Build", "run_in_terminal", {"command": "make"}, "ok")
    asked["result"]["metadata"]["sessionId"] = guid("chat")
    copy = asked | {"requestId": f"request_{guid('copy')}", "timestamp": START + 9000}
    write(tmp_path / "in" / "a.json", session(asked))
    write(tmp_path / "in" / "b.json", session(copy, request("More", 10), id="fork"))
    ledger.import_files([tmp_path / "in"])
    assert ledger.totals().conversations == 2
    assert [c.session_id for c in ledger.audit.commands(EVERYTHING)] == [guid("chat")]


def places(ledger):
    return [(s.kind, s.place, s.call_id, s.withheld) for s in ledger.audit.secrets(EVERYTHING)]


@pytest.mark.parametrize(
    ("privacy", "withheld"),
    [
        (Privacy(), True),
        (Privacy(store_tool_output=False), True),
        (Privacy(store_attachments=True), False),
    ],
)
def test_secrets_are_the_same_however_the_turn_came_in(ledger, db, log, privacy, withheld):
    ledger.import_files([log], privacy)
    assert places(ledger) == [
        ("github-token", "prompt", None, False),
        ("password", "output", "a", withheld),
        ("github-token", "arguments", "c", withheld),
    ]
    assert TOKEN.encode() not in all_bytes(db)
    assert PASSWORD.encode() not in all_bytes(db)
    again = ledger.import_files([log], privacy, restore_deleted=True)
    assert (again.new_turns, again.updated_turns) == (0, 0)
    with LedgerService(db.with_name("other.db")) as other:
        other.import_files([write(log.with_name("out.json"), exported(ledger).encode())], privacy)
        assert other.audit.secrets(EVERYTHING) == ledger.audit.secrets(EVERYTHING)


def test_with_masking_off_nothing_is_recorded_and_keys_are_the_same(ledger, db, log):
    ledger.import_files([log])
    with LedgerService(db.with_name("other.db")) as other:
        other.import_files([log], Privacy(mask_secrets=False))
        assert places(other) == []
        assert [each.id for each in turns(other)] == [each.id for each in turns(ledger)]


EVERY_PLACE = Content(
    prompt="Hi",
    sections=(Section(kind="context", holds="file", original_text=TOKEN),),
    attachments=(Attachment(name="a", content=TOKEN),),
    tool_calls=(
        ToolCall(name="Bash", id="run", action="run", subject=f"cat > a <<E\n{TOKEN}\nE"),
        ToolCall(
            name="Edit", id="diff", action="edit", changes=(FileChange(file="a", diff=TOKEN),)
        ),
        ToolCall(name="Read", id="read", action="read", result=ToolResult(text=TOKEN)),
    ),
    responses=(Response(kind="edit", text=TOKEN),),
)


def test_every_kind_of_withheld_text_is_searched(ledger):
    fields = ("sections", "attachments", "tool_calls", "responses")
    ledger.append(turn("one", **{name: getattr(EVERY_PLACE, name) for name in fields}))
    assert [found[1:] for found in places(ledger)] == [
        ("section", None, True),
        ("attachment", None, True),
        ("arguments", "run", True),
        ("arguments", "diff", True),
        ("output", "read", True),
        ("edit", None, True),
    ]


@pytest.mark.parametrize(("files", "output"), list(product((False, True), repeat=2)))
def test_the_rules_change_nothing_of_a_stored_turn(files, output):
    privacy = Privacy(store_attachments=files, store_tool_output=output)
    stored = policy.apply(EVERY_PLACE, privacy)
    assert policy.apply(stored, privacy) == stored


@pytest.mark.parametrize("start", ["cat > a << 'EOF'", 'cat <<- "EOF" > a', "cat<<'EOF' > a"])
def test_the_commands_after_a_here_document_outlast_a_second_cut(start):
    call = ToolCall(name="Bash", action="run", subject=f"{start}\nFILE\nEOF\nmake")
    stored = policy.apply(Content(prompt="Hi", tool_calls=(call,)), Privacy())
    assert stored.tool_calls[0].subject == f"{start}\n…\nEOF\nmake"
    assert policy.apply(stored, Privacy()) == stored


def test_stricter_rules_keep_the_kinds_that_were_recorded():
    arguments = json.dumps({"file_path": "/w/a", "content": TOKEN})
    call = ToolCall(name="Write", action="edit", arguments=arguments)
    stored = policy.apply(Content(prompt="Hi", tool_calls=(call,)), Privacy())
    stricter = policy.apply(stored, Privacy(store_tool_output=False, mask_secrets=False))
    why = stricter.tool_calls[0].withheld
    assert (why.reason, why.secrets) == ("tool-output", ("github-token",))


def test_a_turn_that_grows_records_the_same_kinds(log):
    seen = read_file.read(read_file.Found(log, True)).chats[0].observations[0]
    growing = GrowingTurn()
    growing.pack(seen, Privacy())
    assert growing.pack(seen, Privacy()).packed == parts.pack(policy.apply(seen.content, Privacy()))


def test_the_mark_of_every_rule_is_recognised():
    names = {rule.name for rule in (*ORIGINAL, *ADDED, *CONTEXTS)}
    assert secrets.kinds_marked(" ".join(f"[masked {n}]" for n in [*names, "man"])) == names


def removals(ledger):
    found = ledger.audit.removals(AuditTimes())
    return [(row.reason, row.conversation_id, row.turns, row.rule) for row in found]


def fill(ledger, name, count):
    for n in range(count):
        ledger.append(turn(f"{name} {n}", session_id=name, asked_at=START + n), workspace="/w")
    return ledger.find(name).id


def test_each_removal_is_listed_with_its_conversation_and_count(ledger):
    a, b, c = fill(ledger, "a", 120), fill(ledger, "b", 3), fill(ledger, "c", 2)
    began = now()
    ledger.delete("a", "a 0")
    ledger.delete("a", "a 1")
    ledger.delete("a")
    ledger.purge(Purge(text="b 1"))
    ledger.purge(Purge(text="nowhere"))
    ledger.purge(Purge(before=START + 1))
    ledger.purge(Purge(workspace="/w"))
    assert removals(ledger) == [
        ("delete", a, 1, None),
        ("delete", a, 1, None),
        ("delete", a, 118, None),
        ("purge", b, 1, "text"),
        ("purge", None, 0, "text"),
        *sorted([("purge", b, 1, "before"), ("purge", c, 1, "before")]),
        *sorted([("purge", b, 1, "workspace"), ("purge", c, 1, "workspace")]),
    ]
    assert len(ledger.audit.removals(AuditTimes(after=began, before=now() + 1))) == 9
    assert ledger.audit.removals(AuditTimes(before=began)) == []


def test_prunes_are_listed_and_a_count_that_is_not_kept_is_unknown(ledger):
    key = fill(ledger, "a", 6)
    ledger.upkeep.set_limits(LimitChange(max_turns=4, approved=True))
    ledger.upkeep.run()
    assert removals(ledger) == [("prune", key, 2, None)]
    ledger.upkeep.set_limits(LimitChange(max_age_days=1, approved=True))
    ledger.upkeep.run()
    assert removals(ledger) == [("prune", key, None, None)]


def test_a_restored_turn_is_marked_and_its_second_removal_is_listed(ledger, log):
    ledger.import_files([log])
    key = ledger.conversations()[0].id
    ledger.delete(key)
    ledger.import_files([log])
    ledger.import_files([log], restore_deleted=True)
    assert [row.stored_again for row in ledger.audit.removals(AuditTimes())] == [2]
    ledger.delete(key)
    assert removals(ledger) == [("delete", key, 2, None)] * 2


def test_every_front_end_gives_the_same_rows(cli, sidecar, ledger, db, log):
    ledger.import_files([log])
    ledger.delete(ledger.conversations()[0].id, turns(ledger)[1].id)
    with Ledger(db) as api:
        for name, count in (("commands", 3), ("secrets", 3), ("removals", 1)):
            rows = json.loads(cli("audit", name, "--json").stdout)
            assert rows == sidecar.call(f"audit{name.title()}")[name]
            assert len(rows) == len(getattr(api, f"audit_{name}")()) == count
        rows = json.loads(cli("audit", "sources", log, "--json").stdout)
        assert rows == sidecar.call("auditSources", paths=[str(log)])["missing"]
        assert [row["reason"] for row in rows] == [row.reason for row in api.audit_sources(log)]
        with pytest.raises(LedgerError, match="colour"):
            api.audit_commands(colour="red")
    shown = "".join(
        cli("audit", *each).stdout for each in (["commands"], ["secrets"], ["sources", log])
    )
    for line in (
        "exit unknown  cat .env",
        "exit 2        make",
        "withheld output of Bash",
        ": deleted",
    ):
        assert line in shown
    assert "git status" not in shown + cli("audit", "removals").stdout


def test_a_command_cannot_forge_a_row_or_style_the_terminal(cli, ledger):
    call = ToolCall(name="Bash", action="run", subject="ls \x1b]0;x\x07\n  exit 0        true")
    ledger.append(turn("one", tool_calls=(call,)), Privacy(store_attachments=True))
    shown = cli("audit", "commands").stdout
    assert "\x1b" not in shown
    assert "\n  exit 0" not in shown
