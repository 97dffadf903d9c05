"""A turn with every field that the protocol has."""

WHOLE_TURN = {
    "sessionId": "s",
    "turnId": "t",
    "title": "Weather",
    "workspace": "/project",
    "prompt": 'Ünïcode 😀, NUL \0, U+2028 \u2028 and {"jsonrpc": "2.0"}',
    "editedPrompt": "Edited",
    "state": "failed",
    "error": "Out of tokens",
    "askedAt": 1700000000000,
    "completedAt": 1700000001000,
    "model": "test/model",
    "promptTokens": 12,
    "completionTokens": 5,
    "usage": [{"model": "test/model", "inputTokens": 12, "cacheReadTokens": 3, "outputTokens": 5}],
    "durationMs": 1000,
    "git": {"branch": "main", "commit": "0a1b2c", "repository": "https://example.com/shop.git"},
    "requestOptions": {
        "temperature": 0.25,
        "top_p": 1,
        "reasoning": {"effort": "low"},
        "stop": ["\n"],
    },
    "sections": [
        {
            "kind": "system",
            "label": "Rules",
            "role": "system",
            "originalText": "Be brief.",
            "editedText": "Be very brief.",
            "tokenCount": 4,
        },
        {"kind": "context", "originalText": "Unwanted", "deleted": True},
        {
            "kind": "user",
            "originalText": 'Ünïcode 😀, NUL \0, U+2028 \u2028 and {"jsonrpc": "2.0"}',
        },
    ],
    "attachments": [
        {
            "name": "a.txt",
            "kind": "selection",
            "file": "/project/a.txt",
            "startLine": 1,
            "endLine": 2,
            "mimeType": "text/plain",
            "content": "Attached",
        }
    ],
    "toolCalls": [
        {
            "name": "weather",
            "id": "c1",
            "position": 1,
            "label": "Looked outside",
            "arguments": '{"$mid": 1, "from": "Oslo", "_a": {"jsonrpc": "2.0"}}',
            "result": {"text": "Rain", "isError": True},
        }
    ],
    "responses": [
        {"kind": "thinking", "position": 0, "text": "Hm"},
        {"position": 2, "text": "Take a coat."},
    ],
    "rounds": [{"text": "", "toolCallIds": ["c1"]}, {"text": "Take a coat."}],
    "replayParentSessionId": "parent",
    "replayParentTurnId": "parent turn",
    "replayPayloadHash": "own:1",
    "replayPayloadVersion": 3,
    "lastLoggedHash": "own:2",
    "lastLoggedAt": 1700000002000,
}
