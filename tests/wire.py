"""A client that writes raw frames. pytest-lsp's renames result keys, and sends no bad frame."""

import itertools
import json
import queue
import subprocess
import sys
import threading


def frame(message):
    body = message if isinstance(message, bytes) else json.dumps(message).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


class Wire:
    def __init__(self, wrapper=(), program=(sys.executable, "-m", "chatledger"), **options):
        pipe = subprocess.PIPE
        command = [*wrapper, *program, "lsp"]
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, **options)
        self.notifications = []
        self._log = []
        self._replies = queue.Queue()
        self._ids = itertools.count(1)
        threading.Thread(target=self._listen, daemon=True).start()
        self._logging = threading.Thread(
            target=self._log.extend, args=[self.process.stderr], daemon=True
        )
        self._logging.start()
        self.request("initialize", {"processId": None, "capabilities": {}})

    def _listen(self):
        length = 0
        for line in iter(self.process.stdout.readline, b""):
            if line.lower().startswith(b"content-length"):
                length = int(line.split(b":")[1])
            elif not line.strip() and len(body := self.process.stdout.read(length)) == length:
                message = json.loads(body)
                (self._replies.put if "id" in message else self.notifications.append)(message)
        self._replies.put(None)

    @property
    def log(self):
        return b"".join(self._log).decode()

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, method, params):
        request_id = next(self._ids)
        self.write(frame({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}))
        return request_id

    def reply(self):
        reply = self._replies.get(timeout=120)
        if reply is None:
            raise EOFError(self.log)
        return reply

    def request(self, method, params):
        self.send(method, params)
        return self.reply()

    def call(self, verb, **params):
        reply = self.request(f"chatledger/{verb}", params)
        assert "error" not in reply, reply["error"]
        return reply["result"]

    def error(self, verb, **params):
        return self.request(f"chatledger/{verb}", params)["error"]["data"]

    def append(self, turn, prompt="Hi", session="s", **fields):
        return self.call("appendTurn", sessionId=session, turnId=turn, prompt=prompt, **fields)

    def stop(self):
        self.request("shutdown", None)
        self.write(frame({"jsonrpc": "2.0", "method": "exit"}))
        assert self.process.wait(60) == 0
        self._logging.join()

    def kill(self):
        self.process.kill()
        self.process.wait()
