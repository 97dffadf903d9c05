from playwright.sync_api import expect

from bench.fixtures.postgres import PASSWORD, Postgres
from tests.editor.driver.extension import Extension
from tests.editor.driver.launch import NO_CHAT_VIEW
from tests.editor.waiting import until


def type_in(editor, title, text):
    expect(editor.quick_pick).to_contain_text(title)
    field = editor.quick_pick.locator(".quick-input-box input")
    field.fill(text)
    field.press("Enter")


def test_declining_sends_nothing_accepting_shows_it_and_a_changed_host_asks_again(start_editor):
    with Postgres() as server, server.connect(url := server.new_database()) as link:

        def sent():
            return sorted(
                prompt for (prompt,) in link.execute("SELECT prompt FROM chatledger.turns")
            )

        def visits():
            query = "SELECT sessions FROM pg_stat_database WHERE datname = current_database()"
            link.execute("SELECT pg_stat_force_next_flush()")
            return link.execute(query).fetchone()[0], link.execute(
                "SELECT to_regnamespace('chatledger')"
            ).fetchone()

        editor = start_editor(settings={**NO_CHAT_VIEW, "chatledger.enabled": True})
        extension = Extension(editor)
        extension.shows("0 turns")

        def append(prompt):
            assert extension.api(
                "appendTurn", {"sessionId": "s", "turnId": prompt, "prompt": prompt}
            )["persisted"]

        def ask(address):
            extension.run("Connect a Mirror")
            type_in(editor, "Connect a mirror", address)
            expect(editor.dialog).to_contain_text("Data will leave this machine")

        append("Earlier")
        before = visits()
        ask(url)
        editor.screenshot("mirror-consent")
        assert "127.0.0.1" in editor.answer("Cancel")
        append("Declined")
        extension.shows("2 turns in “Earlier”")
        assert visits() == before

        ask(url)
        editor.answer("Send New Chats Only")
        expect(editor.quick_pick).to_contain_text("File content")
        editor.screenshot("mirror-own-yes")
        editor.page.keyboard.press("Enter")
        type_in(editor, "Password of", PASSWORD)
        extension.shows(r"2 turns in “Earlier”\s+sends to 127.0.0.1")
        append("Accepted")
        until(lambda: sent() == ["Accepted"], "the push")
        editor.command("chatledger.replay", "s")
        expect(editor.webview().locator("#banner")).to_contain_text(
            "Data may leave this machine, to 127.0.0.1"
        )
        editor.screenshot("mirror-on")

        # A new sidecar gets the password from SecretStorage.
        editor.command("chatledger.restart")
        append("After a restart")
        until(lambda: len(sent()) == 2, "the next push")

        ask(url.replace("127.0.0.1", "localhost"))
        assert "localhost" in editor.answer("Cancel")
        extension.shows(r"4 turns in “Earlier”\s+sends to 127.0.0.1")

        extension.menu("Disconnect the Mirror")
        extension.shows("4 turns in “Earlier”")
        editor.screenshot("mirror-off")
        editor.answer("Erase")
        until(lambda: sent() == [], "the copy to go")
        assert PASSWORD.encode() not in extension.bytes() + extension.log().encode()
