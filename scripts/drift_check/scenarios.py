"""The model's scripts and the user's actions that all agents share.

Every word that starts with MARK is file content, which a ledger must not hold by default.
"""

from collections.abc import Callable, Sequence

from drift_check.agent import Actions, Scenario
from drift_check.measure import Counts
from drift_check.scripted_model import INPUT_TOKENS, OUTPUT_TOKENS, Call, Reply, Scripts
from drift_check.user import PATIENCE, User

FILES = {"notes.txt": "MARKREAD\n", "edit.txt": "MARKOLD\n", "shown.txt": "MARKSHELL\n"}
EDITED = ["MARKREAD", "MARKOLD", "MARKNEW", "MARKCREATED"]
"""The words that the `files` script reads, replaces and writes."""
CHILD_PROMPT = "Read the notes [child]"


def expect(
    *, turns: int, replies: int, conversations: int = 1, superseded: int = 0, tool_calls: int = 0
) -> Counts:
    """`replies` counts the model's replies whose tokens the agent logs. A title's are left out."""
    tokens = replies * INPUT_TOKENS, replies * OUTPUT_TOKENS
    return Counts(conversations, turns, superseded, tool_calls, *tokens)


def script(name: str, *calls: Call) -> list[Reply]:
    """Makes each call in turn, and then answers."""
    return [*(Reply(call=call) for call in calls), Reply(f"ANSWER {name}.", f"THOUGHT {name}.")]


def shared_scripts(
    shell: Callable[[str], Call],
    read: Callable[[str], Call],
    edits: Sequence[Call],
    delegate: Sequence[Call],
) -> Scripts:
    """The scripts of the shared scenarios, from an agent's own tools."""
    calls = {
        "plain": [],
        "second": [],
        "third": [],
        "files": [read("notes.txt"), *edits],
        "failing": [shell("ls missing.txt"), read("missing.txt")],
        "delegate": delegate,
        "child": [read("notes.txt")],
        "sleep": [shell("touch sleeping; sleep 8")],
    }
    return {name: script(name, *calls[name]) for name in calls} | {
        "shell": [Reply("I will look.", call=shell("cat shown.txt")), *script("shell")],
        "hang": [Reply(status=500, delay=PATIENCE)],
        "error": [Reply(status=400)],
    }


def once(prompt: str, *flags: str) -> Actions:
    return lambda user: user.ask(prompt, *flags)


def in_one_chat(first: str, *later: str) -> Actions:
    def actions(user: User) -> None:
        user.ask(first)
        for prompt in later:
            user.ask(prompt, resume=True)

    return actions


def in_terminal(middle: Actions) -> Actions:
    """Two turns in the terminal interface, then `middle`, then a third turn."""

    def actions(user: User) -> None:
        user.open()
        user.type("Say hello [plain]", until="ANSWER plain")
        user.type("Go on [second]", until="ANSWER second")
        middle(user)
        user.type("Once more [third]", until="ANSWER third")
        user.close()

    return actions


def command(text: str, *keys: str, until: str | None = None) -> Actions:
    """Types a command between the second and third turn, and presses keys in its dialog."""

    def middle(user: User) -> None:
        user.type(text, until)
        user.settle()
        user.press(*keys)

    return in_terminal(middle)


def interrupt(key: str) -> Actions:
    def middle(user: User) -> None:
        user.type("Take your time [hang]")
        user.wait_for_request("hang")
        user.press(key, "C-u")  # An agent may put the prompt back in the box, which C-u clears.

    return in_terminal(middle)


@in_terminal
def compact(user: User) -> None:
    user.type("/compact")
    user.wait_for_request("summary")
    user.settle()


def steer(*, tool_calls: int, replies: int) -> Scenario:
    """Sends a second prompt while the first one's command runs."""

    def actions(user: User) -> None:
        user.open()
        user.type("Wait a little [sleep]")
        user.wait("the scripted command", (user.project / "sleeping").exists)
        user.type("Also mention STEERED", until="ANSWER sleep")
        user.wait_for_request("sleep", replies)
        user.settle()
        user.close()

    return Scenario(actions, expect(turns=2, tool_calls=tool_calls, replies=replies))


bang = command("!cat shown.txt", until="MARKSHELL")
files = once("Read and edit [files]")
mention = once("Explain @notes.txt please [plain]")
subagent = once("Hand it over [delegate]")

SHARED = {
    "plain": Scenario(once("Say hello [plain]"), expect(turns=1, replies=1)),
    "resume": Scenario(
        in_one_chat("Say hello [plain]", "Go on [second]", "Go on [second]"),
        expect(turns=3, replies=3),
    ),
    "markup": Scenario(
        in_one_chat(
            "Say hello [plain]",
            "<div> is not centred, why? [second]",
            "Warning: unused variable. Why? [third]",
        ),
        expect(turns=3, replies=3),
    ),
    "shell": Scenario(
        once("Show the file [shell]"), expect(turns=1, tool_calls=1, replies=2), ["MARKSHELL"]
    ),
    "failing": Scenario(once("Try it [failing]"), expect(turns=1, tool_calls=2, replies=3)),
    "error": Scenario(once("Fail now [error]"), expect(turns=1, replies=0)),
    "rename": Scenario(command("/rename My own title"), expect(turns=3, replies=3)),
}
"""The scenarios whose counts are the same for every agent."""
