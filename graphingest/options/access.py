"""The options of accounts, tokens, groups and the audit log."""

from datetime import datetime
from typing import Annotated, Literal, TypedDict

from graphingest.options.declaration import Names, Option

Role = Literal["member", "reader", "admin"]  # From least to most.
GrantRole = Literal["reader", "editor"]
_ROLES = "A member reads what is granted, a reader all data, and an admin also changes things."

Expires = Annotated[
    str | datetime | None,
    Option(
        "When it stops working: a time such as 90d, a date, or never.", "WHEN", label="Expires", example="90d"
    ),
]
Members = Annotated[Names, Option("An account or a token to put into the group.", "NAME", label="Members")]
Claim = Annotated[
    str | None,
    Option("What the identity provider calls the group, if not by its name.", "TEXT", label="Claim"),
]


class CredentialOptions(TypedDict, total=False):
    """The options of `access add-account` and `access add-token`."""

    role: Annotated[Role, Option(_ROLES, "ROLE", label="Role", default="reader")]
    expires: Expires


class GroupOptions(TypedDict, total=False):
    """The options of `access add-group`."""

    role: Annotated[Role, Option("The least role of its members.", "ROLE", label="Role", default="member")]
    members: Members
    claim: Claim


class AccessChanges(TypedDict, total=False):
    """The options of `access set`."""

    role: Annotated[Role | None, Option(_ROLES, "ROLE", label="Role")]
    expires: Expires
    members: Members
    remove_members: Annotated[Names, Option("A member to take out of the group.", "NAME", label="Take out")]
    claim: Claim


class GrantOptions(TypedDict, total=False):
    """The options of `access grant`."""

    role: Annotated[
        GrantRole, Option("An editor can also publish and change it.", "ROLE", label="Role", default="reader")
    ]


class ProviderOptions(TypedDict, total=False):
    """The options of `access set-provider`."""

    groups_claim: Annotated[str, Option("The claim that lists a user's groups.", "NAME", default="groups")]
    scopes: Annotated[Names, Option("A scope to ask for beside openid, profile and email.", "SCOPE")]
    audience: Annotated[str | None, Option("Whom access tokens must be for. Default: the client.", "TEXT")]
    any_client: Annotated[
        bool,
        Option(
            "Accept opaque access tokens although the provider cannot say which application they are for.",
            default=False,
        ),
    ]


AuditAction = Literal["change", "grant", "export", "query", "read", "sign-in"]
Outcome = Literal["done", "started", "failed", "refused"]
Limit = Annotated[int, Option("How many events to show.", "N", default=100, least=1)]
AuditFormat = Annotated[
    Literal["jsonl", "csv"] | None, Option("Without it, a .csv file is CSV, and others JSON Lines.", "FORMAT")
]
Keep = Annotated[str | None, Option("How long events are kept, such as 400d, or always.", "TIME")]


class AuditFilter(TypedDict, total=False):
    """Which events of the audit log are meant."""

    who: Annotated[str | None, Option("Only those of this account, token or user.", "NAME", label="Who")]
    target: Annotated[
        str | None,
        Option("Only those about this dataset, graphmart, source or account.", "NAME", label="Target"),
    ]
    action: Annotated[AuditAction | None, Option("Only those of this kind.", "ACTION", label="Action")]
    outcome: Annotated[Outcome | None, Option("Only those that ended so.", "OUTCOME", label="Outcome")]
    since: Annotated[
        str | datetime | None, Option("From this date, or so long ago.", "WHEN", label="Since", example="7d")
    ]
    until: Annotated[
        str | datetime | None, Option("Before this date, or so long ago.", "WHEN", label="Until")
    ]
