"""The stored shapes of what a model remembers of its training rows."""

from cbptool.model.shapes.base import Members, Shape, positive, require


def _familiarity(members: Members, sizes: dict[str, int]) -> None:
    require(("sources" in members) == ("embedding" in members), "the embedding is incomplete")
    require(
        sizes.get("t") == 3 if "sources" in members else sizes["e"] == sizes["f"], "the means are for other features"
    )


def _profile(members: Members, sizes: dict[str, int]) -> None:
    expected = {"a": sizes["n"] + sizes["g"], "s": 2 * sizes["k"], "e": 2, "t": 3}
    require(sizes["k"] >= 3 and all(sizes[axis] == size for axis, size in expected.items()), "the profile is misshapen")
    shares = (members[name] for name in ("gaps", "shares", "level_shares", "novelty", "outputs"))
    require(all(((own >= 0) & (own <= 1)).all() for own in shares), "a share is out of range")


FAMILIARITY = Shape(
    "model.familiarity:Familiarity",
    {"reach": positive},
    {"means": "ue", "scale": "e", "sources": "e?", "embedding": "te?"},
    indices={"sources": "f"},
    more=_familiarity,
)
PROFILE = Shape(
    "drift.profile:Profile",
    {"rows": positive},
    {"gaps": "a*", "knots": "nk*", "shares": "ns*", "fences": "ne*", "sizes": "nt*"}
    | {"levels": "gl*", "level_shares": "gl*", "novelty": "g*", "outputs": "o*", "output_knots": "q*"}
    | {"commonest": "um*"},
    more=_profile,
)
