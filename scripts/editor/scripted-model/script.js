// What the model does for a prompt. Tests choose with a keyword; people get the canned answers.
const path = require("node:path");

const TOOL_CALLS = [
  [/DO_TOOL/, () => ["lookup", { key: "TOOL_INPUT_MARK" }]],
  [/DO_READ/, (file) => ["read_file", { filePath: file("read-me.txt"), startLine: 1, endLine: 5 }]],
  [
    /DO_CREATE/,
    (file) => ["create_file", { filePath: file("created.txt"), content: "CREATED_FILE_MARK\n" }],
  ],
  [
    /DO_EDIT/,
    (file) => [
      "replace_string_in_file",
      { filePath: file("edit-me.txt"), oldString: "EDIT_OLD_MARK", newString: "EDIT_NEW_MARK" },
    ],
  ],
  [
    /DO_TERM/,
    () => [
      "run_in_terminal",
      { command: "cat terminal.txt", explanation: "Print a file", goal: "Print it", mode: "sync" },
    ],
  ],
  [/look up/i, () => ["lookup", { key: "upload_timeout" }]],
];

const LOOKUP_TABLE = { TOOL_INPUT_MARK: "TOOL_RESULT_MARK", upload_timeout: "30 seconds" };

const ANSWERS = [
  [/DO_CODE/, 'Some code with ünïcode 😀:\n\n```python\nprint("hi")\n```'],
  [/DO_[A-Z]+/, "Done."],
  [/look up/i, "Uploads time out after 30 seconds, so three attempts can take 90 in all."],
  [
    /jitter/i,
    "Wait a random share of the delay, so that clients do not all retry at once:\n\n" +
      "```python\ntime.sleep(random.uniform(0, 2**attempt))\n```",
  ],
  [
    /backoff/i,
    "Double the wait after each failure, and let the last error through:\n\n" +
      "```python\nif attempt == attempts - 1:\n    raise\ntime.sleep(2**attempt)\n```",
  ],
  [
    /write a test/i,
    "This one fails once and then succeeds:\n\n```python\ndef test_retries_a_timeout():\n" +
      '    call = Mock(side_effect=[TimeoutError, "ok"])\n    assert retry(call) == "ok"\n```',
  ],
  [
    /explain/i,
    "`retry` calls a function up to three times and waits a second after each timeout. " +
      "It has a bug: when every attempt fails, it returns `None` instead of raising.",
  ],
];

const FALLBACK = "I am a scripted model. Try “Explain retry.py” or “Add backoff”.";

const match = (table, prompt) => table.find(([pattern]) => pattern.test(prompt))?.[1];

/** The tool's name and input, or undefined when the prompt needs no tool. */
exports.toolCall = (prompt, folder) => match(TOOL_CALLS, prompt)?.((n) => path.join(folder, n));

/** "DO_SAY text" makes the rest of the prompt the answer. */
exports.answer = (prompt) =>
  /DO_SAY\s+(.+)/s.exec(prompt)?.[1].trim() ?? match(ANSWERS, prompt) ?? FALLBACK;

exports.lookUp = (key) => LOOKUP_TABLE[key] ?? "No such key.";
