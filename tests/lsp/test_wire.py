"""What only raw frames can show: that no field is altered, and that bad input gets an answer."""

import json
from pathlib import Path

import jsonschema
import pytest

from chatledger.model.observation import NewTurn
from tests.chats import request, session, write
from tests.editor.waiting import until
from tests.whole_turn import WHOLE_TURN
from tests.wire import Wire, frame

pytestmark = pytest.mark.slow

SCHEMAS = Path(__file__).parents[2] / "schemas"
STORED = {
    key: value
    for key, value in WHOLE_TURN.items()
    if key not in ("sessionId", "title", "workspace")
}


def validate(document, file, **more):
    jsonschema.validate(document, json.loads((SCHEMAS / file).read_text("utf-8")) | more)


def test_the_example_has_every_field():
    shorthands = {"response", "messages", "parentTurnId", "replacesTurnId"}
    assert WHOLE_TURN.keys() | shorthands == set(NewTurn.__struct_encode_fields__)


def test_a_whole_turn_survives_a_kill_and_export_and_import(start_sidecar, tmp_path, monkeypatch):
    first = start_sidecar(storeAttachments=True)
    assert first.call("appendTurn", **WHOLE_TURN)["persisted"]
    first.kill()

    second = start_sidecar(storeAttachments=True)
    replayed = second.call("replay", id="s")
    validate(replayed, "protocol.schema.json", **{"$ref": "#/$defs/Conversation"})
    (turn,) = replayed["turns"]
    assert {key: turn[key] for key in STORED} == STORED
    assert (replayed["summary"]["title"], turn["parity"]) == ("Weather", "unknown")

    path = tmp_path / "export.json"
    second.call("export", all=True, format="json", path=str(path))
    document = json.loads(path.read_text("utf-8"))
    validate(document, "export.schema.json")
    assert {k: v for k, v in document["conversations"][0]["turns"][0].items() if "_" in k} == {
        "replay_parent_session_id": "parent",
        "replay_parent_turn_id": "parent turn",
        "replay_payload_hash": "own:1",
        "replay_payload_version": 3,
        "last_logged_hash": "own:2",
        "last_logged_at": 1700000002000,
    }
    assert second.call("import", paths=[str(path)])["duplicateTurns"] == 1

    monkeypatch.setenv("CHATLEDGER_DB", str(tmp_path / "other.db"))
    third = start_sidecar(storeAttachments=True)
    assert third.call("import", paths=[str(path)])["newTurns"] == 1
    assert third.call("replay", id="s") == replayed
    assert third.call("appendTurn", **WHOLE_TURN)["duplicate"]


@pytest.fixture(scope="module")
def shared_sidecar(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CHATLEDGER_DB", str(tmp_path_factory.mktemp("wire") / "ledger.db"))
        sidecar = Wire()
    sidecar.call("configure", enabled=True, workspaceTrusted=True)
    yield sidecar
    sidecar.stop()
    assert "PRIVATE" not in sidecar.log
    assert "Traceback" not in sidecar.log


def append(params):
    return b'{"jsonrpc":"2.0","id":77,"method":"chatledger/appendTurn","params":%s}' % params


TURN = b'{"sessionId":"s","turnId":"t","prompt":"PRIVATE",%s}'


@pytest.mark.parametrize(
    ("data", "request_id", "cause"),
    [
        (frame(append(b'{"sessionId":"s","turnId":"t"}')), 77, "missing required field `prompt`"),
        (frame(append(TURN % b'"askedAt":"PRIVATE"')), 77, "`$.askedAt`"),
        (frame(append(TURN % b'"askedAt":1e99')), 77, "`$.askedAt`"),
        (frame(append(TURN % b'"state":"PRIVATE"')), 77, "Invalid value - at `$.state`"),
        (frame(append(TURN % b'"respones":""')), 77, "unknown field `respones`"),
        (frame(append(TURN % b'"parentTurnId":"t"')), 77, "cannot follow or replace itself"),
        (frame(append(b"[]")), 77, "Expected `object`"),
        (
            frame(b'{"jsonrpc":"2.0","id":77,"method":"chatledger/replay"}'),
            77,
            "missing required field `id`",
        ),
        (
            frame(b'{"jsonrpc":"2.0","id":77,"method":"chatledger/dance"}'),
            77,
            "no request chatledger/dance",
        ),
        (frame(b'{"jsonrpc":"2.0","id":77,"method":"initialize","params":3}'), 77, "not valid"),
        (frame(b'{"id":77,"method":"chatledger/status"}'), 77, '"jsonrpc": "2.0"'),
        (
            frame(b'{"jsonrpc":"2.0","id":77,"method":"workspace/executeCommand","params":{}}'),
            77,
            "no request",
        ),
        (frame(b'{"jsonrpc":"2.0","id":77,"method":"initialized","params":{}}'), 77, "no request"),
        (frame(b"[]"), None, "is an object"),
        (frame(append(b'{"prompt":"PRIVATE')), 77, "Invalid JSON"),
        (frame(append(b'{"prompt":"\xff"}')), 77, "not UTF-8"),
        (frame(append(b"[" * 50_000 + b"]" * 50_000)), 77, "nested too deeply"),
        (b"Content-Length: 100000000000000\r\n\r\n{}", None, "limit of 512 MB"),
        (b"Content-Length: many\r\n\r\n{}", None, "not a number"),
        (b"Content-Length: 5\r\n\r\n" + append(b"{}"), None, "Invalid JSON"),
        (b"Content-Length: 9999\r\n\r\n" + append(b"{}"), 77, "shorter than its Content-Length"),
        (append(b"{}") + b"\n", 77, "no Content-Length"),
    ],
    ids=range(22),
)
def test_bad_input_gets_one_answer_that_names_the_cause(shared_sidecar, data, request_id, cause):
    shared_sidecar.write(data)
    following = shared_sidecar.send("chatledger/status", {})
    bad, good = sorted(
        (shared_sidecar.reply(), shared_sidecar.reply()), key=lambda r: "result" in r
    )
    assert (bad["id"], good["id"], good["result"]["state"]) == (request_id, following, "on")
    assert cause in bad["error"]["message"]
    assert "PRIVATE" not in json.dumps(bad)


def test_a_frame_that_never_ends_is_answered(shared_sidecar):
    shared_sidecar.write(b"Content-Length: 9999\r\n\r\n" + append(b"{}"))
    assert "shorter" in shared_sidecar.reply()["error"]["message"]


def test_a_lower_case_header_and_a_lone_surrogate_pass(shared_sidecar):
    body = append(rb'{"sessionId":"odd","turnId":"t","prompt":"a\udeaab"}')
    shared_sidecar.write(b"content-type: x\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body))
    assert shared_sidecar.reply()["result"]["persisted"]
    assert shared_sidecar.call("replay", id="odd")["turns"][0]["prompt"] == "a\ufffdb"


def test_options_off_the_allowlist_are_named(shared_sidecar):
    options = {"temperature": 1, "secretKey": "PRIVATE", "extra": {"jsonrpc": "2.0", "id": 1}}
    result = shared_sidecar.append("t", session="options", requestOptions=options)
    assert result["droppedOptions"] == ["secretKey", "extra"]


def test_an_import_reports_progress_and_can_be_cancelled(sidecar, tmp_path):
    for n in range(3000):
        write(tmp_path / "in" / f"{n}.json", session(request(str(n)), id=str(n)))
    running = sidecar.send(
        "chatledger/import", {"paths": [str(tmp_path / "in")], "workDoneToken": "w"}
    )

    def progress():
        return [
            n["params"]["value"]["kind"]
            for n in sidecar.notifications
            if n["method"] == "$/progress"
        ]

    until(lambda: "report" in progress(), "progress")
    sidecar.write(frame({"jsonrpc": "2.0", "method": "$/cancelRequest", "params": {"id": running}}))
    assert sidecar.reply()["error"]["code"] == -32800
    until(lambda: "end" in progress(), "the end of the progress")
    assert sidecar.call("list")["total"] < 3000


def test_requests_sent_before_the_input_ends_are_answered(sidecar):
    for n in range(20):
        sidecar.send("chatledger/appendTurn", {"sessionId": "s", "turnId": str(n), "prompt": "Hi"})
    sidecar.process.stdin.close()
    assert [sidecar.reply()["result"]["turns"] for _ in range(20)] == list(range(1, 21))
    assert sidecar.process.wait(60) == 0
