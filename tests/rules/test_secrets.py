"""Secrets are masked by shape and by context, code stays, and stored keys do not change."""

import json
import sys
import time
import timeit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatledger.model.consent import Privacy
from chatledger.model.content import Content, Message, Section
from chatledger.rules.identity import identity
from chatledger.rules.privacy import fingerprints, policy, secrets
from chatledger.rules.privacy.secret_contexts import CONTEXTS
from chatledger.rules.privacy.secret_shapes import ADDED, ORIGINAL
from chatledger.rules.replay import payload

RULES = (*ORIGINAL, *ADDED, *CONTEXTS)
KEY = "q7Rw2Zk9" * 5
PASSWORD = "hunter" + "22"

PASSWORD_FORMS = [
    "https://me@corp.example:§@proxy",
    "postgres://me:a/§@db/shop",
    "jdbc:postgresql://db/shop?user=me&password=§&ssl=true",
    "DB_PASSWORD=§",
    "DB_PASS=§",
    "Server=db;Password=§;Encrypt=true",
    "Server=db;Pwd=§;",
    "PGPASSWORD=§ psql -h db",
    "export API_KEY=§",
    "x-api-key: §",
    "db:\n  password: §\n  port: 1",
    "spring.datasource.password=§",
    'password = "§"',
    'password\t= "é §"',
    'password: str = "§"',
    "'password' => '§',",
    '{"clientSecret": "§", "n": 1}',
    'os.environ["DB_PASSWORD"] = "§"',
    'A title that was cut: password="§',
    "login --password=§",
    "login --password '§'",
    "curl -u me:§ localhost",
    'curl -H "Accept: */*" \\\n  --user "me:§" localhost',
    "mysql -u root -p§ shop",
]
KEY_FORMS = [
    "Bearer 12|§",
    "aws configure set aws_secret_access_key §",
    "aws_secret_access_key        = §",
    "AWS_SESSION_TOKEN=§/+§==",
    "https://shop.blob.example/a?sv=1&sig=§%3D&se=2",
    "Authorization: Basic §",
    '{"Authorization": "Token §"}',
    "//registry.example/:_authToken=§",
    "DD_APP_KEY=§",
    "-----BEGIN PGP " + "PRIVATE KEY BLOCK-----\nVersion: 2\n\n§\n§",
]
CASES = [
    *(
        (form, secret)
        for form in PASSWORD_FORMS
        for secret in (PASSWORD, "letmein", KEY)
        # As a lone word, this one may be a variable or prose.
        if (form, secret) != ("x-api-key: §", "letmein")
    ),
    *((form, KEY) for form in KEY_FORMS),
]
HARMLESS = [
    "password = form.password",
    "API_KEY=$KEY",
    'API_KEY="${KEY}"',
    "PGPASSWORD=$(cat secret) psql",
    "PGPASSWORD= psql",
    "DB_PASSWORD=\nDB_USER=shop",
    "API_KEY=<your key>",
    "API_KEY=your-api-key",
    "password: ${{ secrets.PASSWORD }}",
    "connect(user=user, password=password)",
    "connect(password=pw, port=1)",
    "self.password=given",
    "password = password2",
    "password = getpass()",
    'API_KEY = os.environ["API_KEY"]',
    "apiKey: process.env.API_KEY,",
    "  password: string;",
    "def login(password: str, api_key: Optional[str] = None):",
    "if password == other:",
    'input("Password: ")',
    'print("password=" + password + "!")',
    '{"password": "Enter your password"}',
    '{"password": 123456, "token": null}',
    '["password=", "abcdef12"]',
    'url = "?password="+given+"&ssl=1"',
    'print("Password:"); read("tty")',
    "private_key: Ed25519PrivateKey",
    "PWD=/home/me",
    "max_token=4096",
    'sort_key = "created_at"',
    f"PUBLIC_KEY={KEY}",
    "git+ssh://git@github.com:org/repo.git@main",
    "docker run -u 1000:1000 mysql -p3306:3306",
    "mysql -u root -p shop",
]


def in_json(text):
    return json.dumps({"command": text, "next": 1})


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_each_rule_masks_its_example_and_leaves_its_twin(rule):
    masked = secrets.mask(rule.example)
    assert f"[masked {rule.name}]" in masked
    assert KEY[:8].lower() not in masked.lower()
    assert secrets.mask(rule.twin) == rule.twin


@pytest.mark.parametrize(("form", "secret"), CASES)
def test_a_secret_is_masked_in_text_and_in_json(form, secret):
    text = form.replace("§", secret)
    masked = policy.masked(text, Privacy())
    assert secret not in masked
    if not form.startswith("A title"):
        assert policy.masked(in_json(text), Privacy()) == in_json(masked)
        assert policy.masked(in_json(in_json(text)), Privacy()) == in_json(in_json(masked))


def test_only_the_secret_is_replaced():
    masked = secrets.mask(f"é PGPASSWORD={PASSWORD} psql 'db?password={PASSWORD}&ssl=1'")
    assert masked == "é PGPASSWORD=[masked password] psql 'db?password=[masked password]&ssl=1'"


@pytest.mark.parametrize("text", HARMLESS)
def test_ordinary_code_stays(text):
    assert secrets.mask(text) == text
    assert secrets.mask(in_json(text)) == in_json(text)


PIECES = [
    *(rule.example for rule in RULES),
    *("password", "PASSWORD=", "api_key", "TOKEN", "curl ", "-u ", "mysql ", "-p", "://", "me:"),
    *("--token ", "Authorization: Basic ", PASSWORD, KEY, "letmein", *"=:\"'\\ \t\n,;&@/é("),
]
texts = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


@given(texts)
def test_masking_twice_changes_nothing(text):
    masked = secrets.mask(text)
    assert secrets.mask(masked) == masked
    assert secrets.mask_original(masked) == masked


@given(texts, texts)
def test_json_stays_valid(one, two):
    text = json.dumps([one, {two: one, "password": 123456}, two])
    assert len(json.loads(secrets.mask(text))) == 3


@given(texts)
def test_the_fast_check_misses_nothing(text):
    if secrets.mask(text) != text:
        assert all(secrets.suspected_in(each.encode()) for each in (text, in_json(text)))


@pytest.mark.parametrize(
    "unit",
    [
        *("password=", "password=$A", "password='", "token=a.", "pwd=f(", "key", "a.", "\\", " "),
        *("curl ", "curl -u ", "mysql", "://a:", "a@", "&sig=", "--token ", "A_", "{a"),
        "[masked private-key]Comment:",
    ],
)
def test_a_long_hostile_line_takes_linear_time(unit):
    def seconds(size):
        def mask_all():
            for before in ("", "password=", "token=", "curl ://a:"):
                secrets.mask(before + unit * (size // len(unit)))

        # It turns the garbage collector off, whose pauses grow with the other tests' objects.
        return timeit.timeit(mask_all, timer=time.process_time, number=1)

    tick = 1 / 64 if sys.platform == "win32" else 0  # There, a shorter time can read as none.
    assert seconds(80_000) < 24 * (seconds(10_000) + tick) + 0.1


def test_a_line_with_a_password_gets_no_fingerprint():
    assert fingerprints.of_lines(".env", [f"DB_PASSWORD={PASSWORD}"]) is None


PROMPT = f"DB_PASSWORD={PASSWORD} whsec_{KEY} ghp_{KEY}"
AS_FIRST_MASKED = f"DB_PASSWORD={PASSWORD} whsec_{KEY} [masked github-token]"


def test_keys_are_those_that_existing_ledgers_hold():
    response = "0a1b2c3d-0000-4000-8000-000000000000"
    assert [
        identity.unnamed_session("vscode", None, PROMPT, 1).key,
        identity.unnamed_turn_key("s", None, PROMPT),
        identity.origin_key(response, PROMPT),
        identity.echo_key("s", PROMPT),
    ] == ["f238f8a81f9b78c9", "5493e459f804d71b", "8ca65603d1c30f87", "da0f379256cdcdc8"]


def test_an_upgrade_does_not_switch_masking_off():
    assert policy.inferred([Content(prompt=AS_FIRST_MASKED)]).mask_secrets
    assert policy.inferred([Content(prompt=secrets.mask(PROMPT))]).mask_secrets
    assert not policy.inferred([Content(prompt=PROMPT)]).mask_secrets


@pytest.mark.parametrize("stored", [AS_FIRST_MASKED, secrets.mask(PROMPT)])
def test_what_was_sent_matches_its_turn_whichever_release_stored_it(stored):
    turn = Content(prompt=stored, sections=(Section(kind="user", original_text=stored),))
    sent = payload.sent_digest([Message(role="user", content=PROMPT)], turn, Privacy())
    assert sent == payload.digest(payload.rebuild(turn.sections))
