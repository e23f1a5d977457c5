"""A sample's verdict, with reasons in the lab's words."""

from typing import Literal

import msgspec


class Reason(msgspec.Struct, frozen=True):
    """`check` is a short fixed name, such as `clog`. `text` is one sentence for the reviewer."""

    kind: Literal["technical", "biology"]
    check: str
    text: str


class Review(msgspec.Struct, frozen=True):
    reasons: tuple[Reason, ...] = ()

    @property
    def verdict(self) -> str:
        return "review" if self.reasons else "pass"
