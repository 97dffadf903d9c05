import os

from chatledger.capture import polling

WRITTEN_NS = 1_700_000_000_123_000_000


def test_a_file_that_may_be_half_written_is_given_once_more(tmp_path, monkeypatch):
    (file := tmp_path / "chats.db").write_text("half")
    os.utime(file, ns=(WRITTEN_NS, WRITTEN_NS))
    poller, given = polling.Poller(tmp_path, "*.db"), []
    for milliseconds in (1, 500, 1000):
        now = WRITTEN_NS + milliseconds * 10**6
        monkeypatch.setattr(polling.time, "time_ns", lambda now=now: now)
        given.append(list(poller.poll()))
        poller.settle()
    assert given == [[str(file)], [str(file)], []]


def test_a_folder_counts_as_active_only_after_a_recent_change(tmp_path):
    (file := tmp_path / "a.json").write_text("old")
    for path in (file, tmp_path):
        os.utime(path, ns=(WRITTEN_NS, WRITTEN_NS))
    poller = polling.Poller(tmp_path, "*.json")
    poller.poll()
    assert not poller.is_active
    file.write_text("new")
    poller.poll()
    assert poller.is_active
