from hypothesis import given
from hypothesis import strategies as st

from chatledger.rules.identity.tree import Claim, derive

keys = st.sampled_from("abcdefgh")
claims = st.lists(
    st.builds(Claim, keys, st.none() | keys, st.none() | st.integers(0, 5), st.booleans())
)


@given(claims, st.randoms())
def test_order_and_repeats_do_not_matter(given_claims, random):
    shuffled = given_claims * 2
    random.shuffle(shuffled)
    assert derive(shuffled) == derive(given_claims)


@given(claims)
def test_every_turn_has_one_place_and_the_current_ones_form_one_line(given_claims):
    places = derive(given_claims)
    assert sorted(place.turn for place in places) == sorted({claim.turn for claim in given_claims})
    current = [place for place in places if not place.superseded]
    assert [place.parent for place in current] == [None, *(p.turn for p in current)][: len(current)]


def test_a_turn_whose_parent_is_unknown_follows_the_last_one_before_it():
    places = derive(
        [Claim("a", None, 1, False), Claim("b", "a", 2, True), Claim("d", "c", 4, False)]
    )
    assert [(p.turn, p.parent, p.superseded, p.orphan) for p in places] == [
        ("a", None, False, False),
        ("b", "a", True, False),
        ("d", "a", False, True),
    ]
