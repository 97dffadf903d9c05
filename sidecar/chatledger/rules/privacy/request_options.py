"""The request options that may be stored. Real ones hold keys, so this is an allowlist."""

from typing import Any

_ALLOWED = frozenset(
    """
    agent budgettokens command contextsize effort enabled family format frequencypenalty
    includeusage logprobs maxcompletiontokens maxinputtokens maxoutputtokens maxtokens minp mode
    model modelid modeloptions n name numctx numpredict paralleltoolcalls permissionlevel
    presencepenalty reasoning reasoningeffort repeatpenalty repetitionpenalty responseformat seed
    servicetier stop stopsequences store stream streamoptions summary temperature thinking
    toolchoice toolmode tools function topk toplogprobs topp truncation type vendor verbosity version
    """.split()  # noqa: SIM905
)
_MAX_DEPTH = 6


def allowed(options: dict[str, Any]) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The options to keep, and the names of those left out. `top_p` and `topP` both pass."""
    if not options:
        return options, ()
    dropped: dict[str, None] = {}

    def keep(value: Any, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            return None
        if isinstance(value, list):
            return [keep(item, depth + 1) for item in value]
        if not isinstance(value, dict):
            return value
        known = {name for name in value if name.replace("_", "").lower() in _ALLOWED}
        dropped.update({name: None for name in value if name not in known})
        return {name: keep(value[name], depth + 1) for name in sorted(known)}

    return keep(options, 0), tuple(dropped)
