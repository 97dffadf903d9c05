"""Seeded damage to JSON values and to bytes."""

import copy

_ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 2, 999, 1.5, -0.0, 1e308, 2**31, 2**53, 2**63, -(2**63) - 1),
    *(10**30, float("nan"), float("inf"), 253_402_300_800_000),
    *("", " ", "\0", "\ud800", "\u2028\r\n", "0", "requests", "file://[", "%ff", "```", "x" * 300),
    *([], {}, [None], [[]], [{}], {"value": None}, {"kind": []}, ["requests", 0], ["requests", -1]),
]
_ODD_BYTES = [
    *(b"\0", b"\n", b"\r\n", b"\xff", b"\xef\xbb\xbf", b'"', b"\\", b"\\ud800", b"{", b"}", b"["),
    *(b"]", b",", b":", b"-", b"1e999", b"9" * 25, b"[" * 450, b"Content-Length: 7\r\n"),
]


def _slots(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _slots(node[key])


def of_values(rng, values):
    """Replaces, drops, repeats or moves a few of the values inside a list or object."""
    values = copy.deepcopy(values)
    for _ in range(rng.choice((1, 1, 2, 4, 8))):
        if not (slots := list(_slots(values))):
            break
        (node, key), (other, other_key) = rng.choices(slots, k=2)
        namesakes = [n[k] for n, k in slots if k == key]
        match rng.randrange(7):
            case 0:
                del node[key]
            case 1 if isinstance(node, list):
                node.insert(rng.randrange(len(node)), copy.deepcopy(node[key]))
            case 2:
                node[key] = copy.deepcopy(other[other_key])
            case 3:
                node[key] = copy.deepcopy(rng.choice(namesakes))
            case _:
                node[key] = copy.deepcopy(rng.choice(_ODD_VALUES))
    return values


def of_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 4))):
        start, source = (rng.randint(0, len(data)) for _ in range(2))
        length = rng.choice((0, 1, 1, 8, 100, len(data)))
        new = (b"", rng.randbytes(1), rng.choice(_ODD_BYTES), data[source : source + length])
        data[start : start + rng.choice((0, length))] = rng.choice(new)
    return bytes(data)
