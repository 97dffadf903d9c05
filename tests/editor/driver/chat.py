"""Drives the Chat view. scripts/editor/scripted-model lists the DO_* keywords of a prompt."""

from contextlib import contextmanager, suppress

from playwright.sync_api import expect

from tests.editor.waiting import until

SCRIPTED = {"vendor": "scripted", "id": "scripted-1"}


class Chat:
    def __init__(self, editor):
        self._editor = editor
        self._page = editor.page
        self.prompts = self._page.locator(".interactive-request")
        self.responses = self._page.locator(".interactive-response")

    def enable(self, model=SCRIPTED):
        """Turn on Copilot Chat and show it. Call it again after a reload, to wait for it."""
        # If an extension is turned on before this mark, the editor forgets all others' welcome views.
        mark = "performance.getEntriesByName('code/didCreateWorkbenchContributions/3').length"
        until(lambda: self._editor.page.evaluate(mark), "the workbench to finish loading")
        self._editor.command("scriptedModel.openChat", model)

    def ask(self, prompt, *, attach=(), wait=True, model=SCRIPTED):
        """Send a prompt with project files attached, and return the turn's result."""
        options = {
            "query": prompt,
            "mode": "agent",
            "modelSelector": model,
            "attachFiles": [self._editor.project / name for name in attach],
            "blockOnResponse": wait,
        }
        run = self._editor.command if wait else self._editor.start_command
        return run("workbench.action.chat.open", options)

    def ask_untrusted(self, prompt):
        """Send a prompt in Restricted Mode and refuse trust. No model runs, but it is saved."""
        self._editor.start_command("workbench.action.chat.open", {"query": prompt})
        expect(self._editor.dialog).to_contain_text("Do you trust")
        self._editor.answer("Cancel")
        expect(self.prompts.last).to_contain_text(prompt)
        expect(self._last_response()).to_contain_text("You need to trust this workspace")

    def new(self):
        # A periodic save that coincides with closing a chat can empty the chat's file.
        with self.saves_held():
            self._editor.command("workbench.action.chat.newChat")
            expect(self.prompts).to_have_count(0)

    def row(self, title):
        """A chat in the Chat view's list."""
        return self._page.locator(".agent-session-item", has_text=title).first

    def edit(self, old, new):
        """Click a prompt, retype it and send it again."""
        with self._new_response():
            prompt = self.prompts.filter(has_text=old).last
            prompt.locator(".rendered-markdown").first.click()
            expect(self.prompts.locator(".monaco-editor.focused")).to_be_visible()
            self._page.keyboard.press("ControlOrMeta+A")
            self._page.keyboard.insert_text(new)
            self._page.keyboard.press("Enter")

    def retry(self):
        with self._new_response():
            self._last_response().hover()
            self._last_response().get_by_role("button", name="Retry").click()

    @contextmanager
    def saves_held(self):
        """Imitate the desktop's long save interval: a browser saves only while it has focus."""
        original = self._page.evaluate_handle("() => document.hasFocus")
        self._page.evaluate("() => { document.hasFocus = () => false }")
        try:
            yield
        finally:
            self._page.evaluate("original => { document.hasFocus = original }", original)

    def files(self):
        """VS Code's own chat files, of all workspaces and of empty windows."""
        user = self._editor.profile.user_data / "User"
        return [
            *user.glob("workspaceStorage/*/chatSessions/*.json*"),
            *user.glob("globalStorage/emptyWindowChatSessions/*.json*"),
        ]

    def holding(self, text):
        """The chat file that holds `text` now, if any."""
        for file in self.files():
            with suppress(FileNotFoundError):
                if text.encode() in file.read_bytes():
                    return file
        return None

    def saved(self, text):
        """Wait until VS Code has written `text` to a chat file, and return that file."""
        return until(lambda: self.holding(text), f"VS Code to save {text!r}")

    def _last_response(self):
        return self._page.locator(".interactive-response.chat-most-recent-response")

    @contextmanager
    def _new_response(self):
        before = self._editor.call_api("chatledger.scripted-model", "replies")
        yield
        until(
            lambda: self._editor.call_api("chatledger.scripted-model", "replies") > before,
            "the model's reply",
        )
        expect(self._page.locator(".chat-response-loading")).to_have_count(0)
