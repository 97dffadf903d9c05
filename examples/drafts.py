"""Revises its last draft each time that it runs. MCP_SQLITE_PATH names the file."""

from chatledger import DraftStore

with DraftStore() as store:
    latest = store.get_recent_drafts("essay", 1)
    number = latest[0]["draftNumber"] + 1 if latest else 1
    content = f"{latest[0]['content']} And more." if latest else "A start."
    store.set_draft("essay", {"draftNumber": number, "content": content})
    print(store.get_draft("essay", number))
