"""The frame reader, fed with bytes in pieces of any size."""

import random

from chatledger.lsp import frames
from tests import mutation
from tests.wire import frame

BODIES = [b'{"id": %d, "text": "Content-Length: 3\\r\\n%s"}' % (n, b"x" * 9**n) for n in range(4)]
LAST = b'{"id": "last"}'


def split(*pieces):
    """None among the pieces is a pause that is long enough to count as a stall."""
    waiting = iter(pieces)

    def read(wait):
        piece = next(waiting, b"")
        return read(wait) if piece is None and wait is None else piece

    return list(frames.split(read))


def in_pieces(rng, data):
    size = rng.choice((1, 7, 100, 10_000))
    while data:
        cut = rng.randint(1, size)
        yield data[:cut]
        data = data[cut:]


def recovers(rng, damaged):
    """Whatever came before, a sound frame arrives: at once, or else after a pause."""
    found = split(*in_pieces(rng, damaged + frame(LAST)), None, None, *in_pieces(rng, frame(LAST)))
    assert found[-1] == frames.Frame(LAST)
    return found


def test_sound_frames_arrive_however_they_are_cut():
    for seed in range(100):
        pieces = in_pieces(random.Random(seed), b"".join(map(frame, BODIES)))
        assert split(*pieces) == list(map(frames.Frame, BODIES))


def test_damage_costs_no_frame_but_its_neighbours():
    for seed in range(2000):
        rng = random.Random(seed)
        damaged = mutation.of_bytes(rng, b"".join(map(frame, BODIES[1:])))
        found = recovers(rng, frame(BODIES[0]) + damaged + frame(b"{}") + frame(BODIES[2]))
        assert found[0] == frames.Frame(BODIES[0])
        assert found[-3:] == list(map(frames.Frame, (BODIES[2], LAST, LAST))), seed


def test_a_length_that_ends_inside_the_next_header_spares_that_frame():
    data = b"Content-Length: 7\r\n\r\n{}" + frame(LAST)
    for cut in range(1, len(data)):
        short, following = split(data[:cut], data[cut:])
        assert (short.body, bool(short.damage), following) == (b"{}", True, frames.Frame(LAST))
