from dataclasses import replace
from itertools import permutations

from wireloom.fleet.registration.decision import Candidate, decide
from wireloom.store.membership.registry import Member, SecretRef

HOME = Member("mgmt", identity="id-home")


def candidate(secret, age=0, **fields):
    known = {"name": secret, "server": f"server-{secret}", "identity": f"id-{secret}"} | fields
    return Candidate(secret=SecretRef("ns", secret, f"uid-{secret}", "1"), created=str(9 - age), **known)


def member(one, **fields):
    return replace(Member(one.name, one.secret, identity=one.identity), **fields)


def reasons(decision):
    return {uid.removeprefix("uid-"): problem.reason for uid, problem in decision.problems.items()}


def test_the_order_of_the_secrets_does_not_matter():
    secrets = [candidate("a"), candidate("b", 1, name="a"), candidate("c", identity="id-b"), candidate("d")]
    for order in permutations(secrets):
        decision = decide(order, [HOME], HOME)
        assert decision.members == {"mgmt": HOME, "a": member(secrets[1]), "d": member(secrets[3])}
        assert reasons(decision) == {"a": "NameTaken", "c": "DuplicateCluster"}


def test_of_two_secrets_of_one_age_the_member_keeps_the_name():
    first, second = candidate("z", name="x"), candidate("a", name="x")
    assert decide([first, second], [member(first)], HOME).members["x"].secret == first.secret


def test_an_unusable_older_secret_does_not_give_its_name_away():
    decision = decide([candidate("a", 1, error="bad"), candidate("b", name="a")], [], HOME)
    assert set(decision.members) == {"mgmt"}
    assert reasons(decision) == {"a": "UnusableKubeconfig", "b": "NameTaken"}


def test_a_member_keeps_its_cluster_when_an_older_secret_is_pointed_at_it():
    older, younger = candidate("a", 1), candidate("b")
    decision = decide([replace(older, identity="id-b"), younger], [member(older), member(younger)], HOME)
    assert set(decision.members) == {"mgmt", "b"}


def test_clusters_of_unknown_identity_are_not_duplicates():
    decision = decide([candidate("a", identity=""), candidate("b", identity="")], [], Member("mgmt"))
    assert set(decision.members) == {"mgmt", "a", "b"}


def test_a_member_stays_as_it_is_while_its_new_version_is_pending():
    known = candidate("a")
    present = member(known, warnings=("old",))
    rotated = Candidate(secret=replace(known.secret, version="2"), created=known.created, pending=True)
    decision = decide([rotated], [present], HOME)
    assert (decision.members["a"], decision.undecided) == (present, set())


def test_a_member_keeps_its_name_and_identity_through_a_malformed_rotation():
    known = candidate("a")
    decision = decide([replace(known, name="other", identity="", error="bad")], [member(known)], HOME)
    assert (decision.members["a"], decision.rejections) == (member(known), [])
    assert reasons(decision) == {"a": "UnusableKubeconfig"}


def test_a_newcomer_waits_only_for_an_older_secret_that_could_be_the_same_server():
    def waits(**older):
        secrets = [candidate("old", 1, pending=True, identity="", **older), candidate("new")]
        return "ns/new" in decide(secrets, [], HOME).undecided

    assert waits(server="")
    assert waits(server="server-new")
    assert not waits(server="elsewhere")


def test_the_home_clusters_name_is_not_given_to_another():
    decision = decide([candidate("mgmt", labels={"a": "b"})], [HOME], HOME)
    assert (decision.members, reasons(decision)) == ({"mgmt": HOME}, {"mgmt": "NameTaken"})
