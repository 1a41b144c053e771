"""Who is in the fleet, given what is known of each Secret. Nothing here connects or looks at a clock."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ...store.membership.registry import Member, Rejection, SecretRef, title_of

UNUSABLE, NAME_TAKEN, DUPLICATE = "UnusableKubeconfig", "NameTaken", "DuplicateCluster"


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A Secret that asks for a cluster. An empty field is not known."""

    secret: SecretRef
    created: str
    pending: bool = False  # this version is still being read, or its cluster probed for the first time
    name: str = ""
    error: str = ""  # why its credentials cannot be used
    server: str = ""
    identity: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    paused: bool = False
    is_home: bool = False  # Argo CD's Secret for its own cluster, which needs no credentials

    @property
    def place(self) -> str:
        return self.secret.place


@dataclass(frozen=True)
class Problem:
    reason: str
    message: str


@dataclass
class Decision:
    members: dict[str, Member]  # by name, with the home cluster
    rejections: list[Rejection] = field(default_factory=list)
    problems: dict[str, Problem] = field(default_factory=dict)  # by the Secret's UID; a member can have one
    undecided: set[str] = field(default_factory=set)  # Secrets that are neither members nor rejected yet.
    unconfirmed: set[str] = field(
        default_factory=set
    )  # Members kept as they were, with labels that may be old.

    def reject(self, candidate: Candidate, reason: str, message: str) -> None:
        self.rejections.append(Rejection(candidate.name, candidate.place, message))
        self.problems[candidate.secret.uid] = Problem(reason, message)


def decide(candidates: Iterable[Candidate], present: Iterable[Member], home: Member) -> Decision:
    """A name goes to the oldest Secret that asks for it, and a cluster stays with the name that has it."""
    incumbents = {member.secret.uid: member for member in present if member.secret}
    # Timestamps are in whole seconds, so ties are common.
    by_age = sorted(candidates, key=lambda one: (one.created, one.secret.uid not in incumbents, one.place))
    by_age = [_completed(one, incumbents.get(one.secret.uid)) for one in by_age]

    decision = Decision({home.name: home})
    may_be_home = [one for one in by_age if one.name == home.name or (one.pending and not one.name)]
    _settle_home_name(may_be_home, home, decision)
    named = _settle_names([one for one in by_age if one.name != home.name], incumbents, decision)
    usable = _settle_credentials(named, incumbents, decision)
    _settle_identities(usable, incumbents, home, decision)
    return decision


def _completed(candidate: Candidate, member: Member | None) -> Candidate:
    """What a member was known to be stands until something else is known."""
    if member is None:
        return candidate
    if candidate.pending:
        return dataclasses.replace(candidate, name=member.name, identity=member.identity)
    name = member.name if candidate.error else candidate.name
    return dataclasses.replace(candidate, name=name, identity=candidate.identity or member.identity)


def _settle_home_name(namesakes: list[Candidate], home: Member, decision: Decision) -> None:
    """The home cluster needs no Secret, but one that agrees with it gives it labels."""
    labels: dict[str, str] = {}
    for one in namesakes:
        if one.pending:
            decision.undecided.add(one.place)
            labels = {**home.labels, **labels}
        elif one.is_home or (one.identity and one.identity == home.identity):
            labels = {**one.labels, **labels}
        else:
            message = f"{home.name} is the home cluster's name: choose another, or change --cluster-name"
            decision.reject(one, NAME_TAKEN, message)
    decision.members[home.name] = dataclasses.replace(home, labels=labels)


def _settle_names(
    by_age: list[Candidate], incumbents: Mapping[str, Member], decision: Decision
) -> list[Candidate]:
    owners: dict[str, Candidate] = {}
    winners = []
    for one in by_age:
        # An inventory also lists clusters that are not meant for us. Those leave their names to Secrets.
        is_bystander = one.secret.is_profile and one.error and one.secret.uid not in incumbents
        if one.name and not is_bystander and (owner := owners.setdefault(one.name, one)) is not one:
            message = f"the older {title_of(owner.place)} also names cluster {one.name}: rename or delete one"
            decision.reject(one, NAME_TAKEN, message)
        else:
            winners.append(one)
    return winners


def _settle_credentials(
    by_age: list[Candidate], incumbents: Mapping[str, Member], decision: Decision
) -> list[Candidate]:
    usable = []
    awaited: set[str] = set()  # the servers of older Secrets that are pending; "" could be any
    for one in by_age:
        if one.secret.uid in incumbents:
            usable.append(one)
            if one.error:
                decision.problems[one.secret.uid] = Problem(UNUSABLE, one.error)
        elif one.error and not one.pending:
            decision.reject(one, UNUSABLE, one.error)
        # Waiting for an older Secret keeps a quicker probe from taking its cluster.
        elif one.pending or awaited & {"", one.server}:
            decision.undecided.add(one.place)
            if one.pending:
                awaited.add(one.server)
        else:
            usable.append(one)
    return usable


def _settle_identities(
    by_age: list[Candidate], incumbents: Mapping[str, Member], home: Member, decision: Decision
) -> None:
    def is_newcomer(one: Candidate) -> bool:
        return one.secret.uid not in incumbents or incumbents[one.secret.uid].identity != one.identity

    names = {home.identity: home.name}
    for one in sorted(by_age, key=is_newcomer):
        member = incumbents.get(one.secret.uid)
        if one.identity and (first := names.setdefault(one.identity, one.name)) != one.name:
            decision.reject(
                one, DUPLICATE, f"{one.name} is the same cluster as {first}, and is watched as that"
            )
        elif member and one.pending:  # New credentials are not used until their cluster is known.
            decision.members[one.name] = member
            decision.unconfirmed.add(one.name)
        else:
            warnings = member.warnings if member else ()
            decision.members[one.name] = Member(
                one.name, one.secret, one.labels, one.identity, one.paused, warnings
            )
