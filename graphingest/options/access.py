"""The options of accounts, tokens and groups."""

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


class CredentialOptions(TypedDict, total=False):
    """The options of `access add-account` and `access add-token`."""

    role: Annotated[Role, Option(_ROLES, "ROLE", label="Role", default="reader")]
    expires: Expires


class GroupOptions(TypedDict, total=False):
    """The options of `access add-group`."""

    role: Annotated[Role, Option("The least role of its members.", "ROLE", label="Role", default="member")]
    members: Members


class AccessChanges(TypedDict, total=False):
    """The options of `access set`."""

    role: Annotated[Role | None, Option(_ROLES, "ROLE", label="Role")]
    expires: Expires
    members: Members
    remove_members: Annotated[Names, Option("A member to take out of the group.", "NAME", label="Take out")]


class GrantOptions(TypedDict, total=False):
    """The options of `access grant`."""

    role: Annotated[
        GrantRole, Option("An editor can also publish and change it.", "ROLE", label="Role", default="reader")
    ]
