"""The secrets that can be told by their own shape, such as a vendor's prefix."""

from typing import NamedTuple


class Shape(NamedTuple):
    name: str
    hints: tuple[str, ...]
    """One pass finds those of every shape, which is far cheaper than running the patterns."""
    pattern: str
    """Its one group is the secret."""
    example: str
    twin: str
    """Looks like the example, but holds no secret."""
    starts_at_hint: bool = True
    """A match starts at its hint, or one character before it."""


_BODY = "q7Rw2Zk9" * 5

# A token starts a word, also after an escape such as \n or %3D, or a terminal's colour code.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=[\[;0-9]m))"
_KEY_LINE = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"

# Keys in existing ledgers are hashes of text that these masked. Never change or reorder them.
ORIGINAL = (
    Shape(
        "private-key",
        ("PRIVATE KEY",),
        # Without an end line, as in an answer that was cut off, take what looks like its body.
        rf"(-----BEGIN {_KEY_LINE}(?:(?:[^-]|-(?!----))*+-----END {_KEY_LINE}"
        r"|(?:(?:\s|\\[nr])*+[A-Za-z0-9+/=]{16,}+)*+))",
        example="-----BEGIN " + f"PRIVATE KEY-----\n{_BODY}",
        twin=f"-----BEGIN PUBLIC KEY-----\n{_BODY}",
        starts_at_hint=False,
    ),
    Shape(
        "github-token",
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
        _START + r"(gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{22,})",
        example=f"ghp_{_BODY}",
        twin="ghp_example",
    ),
    Shape(
        "gitlab-token",
        ("glpat-",),
        _START + r"(glpat-[\w-]{20,})",
        example=f"glpat-{_BODY}",
        twin="glpat-example",
    ),
    Shape(
        "api-key",
        ("sk-",),
        _START + r"(sk-(?:(?:proj|ant|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{20,}[\w-]*))",
        example=f"sk-{_BODY}",
        twin="sk-learn-is-a-library-for-python",
    ),
    Shape(
        "aws-access-key",
        ("AKIA", "ASIA"),
        _START + r"(A[KS]IA[A-Z0-9]{16})(?![A-Z0-9])",
        example="AKIA" + _BODY[:16].upper(),
        twin="ASIAPACIFIC",
    ),
    Shape(
        "aws-secret-key",
        ("ecret_access_key", "ECRET_ACCESS_KEY", "ecretAccessKey"),
        r"(?i:secret_?access_?key)[\\\"' ]{0,4}[:=][\\\"' ]{0,4}([A-Za-z0-9/+]{40})",
        example=f"aws_secret_access_key = {_BODY}",
        twin="aws_secret_access_key = config.secret",
    ),
    Shape(
        "azure-key",
        ("AccountKey=",),
        r"AccountKey=([A-Za-z0-9/+]{40,}=*)",
        example=f"AccountKey={_BODY}==",
        twin="AccountKey={key}",
    ),
    Shape(
        "google-key",
        ("AIza", "ya29."),
        _START + r"(AIza[\w-]{35}|ya29\.[\w-]{30,})",
        example=f"AIza{_BODY[:35]}",
        twin="AIza...",
    ),
    Shape(
        "slack-token",
        ("xox", "xapp-"),
        _START + r"((?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,})",
        example=f"xoxb-{_BODY}",
        twin="xoxb-...",
    ),
    Shape(
        "slack-webhook",
        ("hooks.slack.",),
        r"hooks\.slack\.com/services/([A-Za-z0-9/]{20,})",
        example=f"https://hooks.slack.com/services/{_BODY}",
        twin="https://hooks.slack.com/services/...",
    ),
    Shape(
        "stripe-key",
        ("k_live_", "k_test_"),
        _START + r"([sr]k_(?:live|test)_[A-Za-z0-9]{16,})",
        example=f"sk_live_{_BODY}",
        twin=f"pk_live_{_BODY}",
    ),
    Shape(
        "npm-token",
        ("npm_",),
        _START + r"(npm_[A-Za-z0-9]{36,})",
        example=f"npm_{_BODY}",
        twin="npm_config_registry",
    ),
    Shape(
        "pypi-token",
        ("pypi-AgE",),
        r"(pypi-AgE[\w-]{40,})",
        example=f"pypi-AgE{_BODY}",
        twin="pypi-AgE...",
    ),
    Shape(
        "hugging-face-token",
        ("hf_",),
        _START + r"(hf_[A-Za-z0-9]{30,})",
        example=f"hf_{_BODY}",
        twin="hf_hub_download",
    ),
    Shape(
        "jwt",
        (".eyJ",),
        _START + r"(eyJ[\w-]{8,2000}+\.eyJ[\w-]{8,}+\.[\w-]{8,})",
        example=f"eyJ{_BODY}.eyJ{_BODY}.{_BODY}",
        twin="eyJ.eyJ.signature",
        starts_at_hint=False,
    ),
    Shape(
        "bearer-token",
        ("earer ", "EARER "),
        r"(?i:bearer) ((?=[\w.~+/-]{0,200}\d)[\w.~+/-]{20,}=*)",
        example=f"Bearer {_BODY}",
        twin="Bearer authentication-is-required",
    ),
    Shape(
        "password",
        ("://",),
        r"://[^\s/:@\"\\]{0,200}:((?![\[$<{])[^\s/\"\\]{1,200})@",
        example=f"postgres://me:{_BODY}@localhost/db",
        twin="http://localhost:80/a@b",
    ),
)

ADDED = (
    Shape(
        "google-key",
        ("GOCSPX-",),
        _START + r"(GOCSPX-[\w-]{20,})",
        example=f"GOCSPX-{_BODY[:28]}",
        twin="GOCSPX-...",
    ),
    Shape(
        "slack-token",
        ("xoxc-", "xoxd-"),
        _START + r"(xox[cd]-[A-Za-z0-9%+/=-]{10,})",
        example=f"xoxc-{_BODY}",
        twin="xoxc-...",
    ),
    Shape(
        "stripe-key",
        ("whsec_",),
        _START + r"(whsec_[A-Za-z0-9+/]{20,}=*)",
        example=f"whsec_{_BODY}",
        twin="whsec_example",
    ),
    Shape(
        "gitlab-token",
        ("glrt-", "gldt-", "glptt-", "glcbt-", "gloas-"),
        _START + r"(gl(?:rt|dt|ptt|cbt|oas)-[\w-]{20,}+(?:\.[\w-]++)*+)",
        example=f"glrt-{_BODY}",
        twin="glrt-example",
    ),
)
