"""What was usual in the training samples."""

import msgspec


class Baseline(msgspec.Struct, frozen=True):
    pass
