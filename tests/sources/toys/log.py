"""A made-up agent that logs one event on each line. This one file is all that it takes to read it."""

from chatledger.sources.json.fields import number, text
from chatledger.sources.logs.reader import Reader
from chatledger.sources.source import Home, Source, holding, json_key


def feed(log, event):
    match text(event, "toy"):
        case "hello":
            log.session_id, log.folder = text(event, "chat"), text(event, "folder")
        case "asked":
            log.begin(text(event, "id"), text(event, "text"), number(event, "at"))
        case "answered":
            log.turn.say(text(event, "text"))
            log.turn.state = "done"
            log.turn.fields["completed_at"] = number(event, "at")
        case _:
            return False
    return True


SOURCE = Source(
    id="toy",
    name="Toy",
    signature=holding(rb'"toy"\s*:\s*"hello"'),
    read=Reader(feed),
    homes=(Home("~/.toy/chats", ("*/*.jsonl",), ("$TOY_HOME/chats",)),),
    folder_of=json_key("folder"),
)
