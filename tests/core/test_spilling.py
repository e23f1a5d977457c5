import errno
import pickle
import tempfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from mudflow.core import spilling
from mudflow.core.errors import OutputError

ARRAYS = arrays(st.sampled_from(["f4", "i2", "?"]), array_shapes(min_side=0, max_side=9))


@given(st.lists(ARRAYS, max_size=4), st.integers(0, 9), st.integers(0, 12))
def test_arrays_come_back_from_disk(originals, start, stop):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spilling, "MOST_HELD_BYTES", 0)
        patch.setattr(spilling, "_FILE_BYTES", 64)
        spilled = [spilling.SpilledArray(array.T) for array in originals]
        for array, kept in zip(originals, spilled, strict=True):
            assert not np.shares_memory(array, kept.load())
            np.testing.assert_array_equal(kept.load(start, stop), array.T[start:stop], strict=True)
            np.testing.assert_array_equal(pickle.loads(pickle.dumps(kept)).load(), array.T)


def test_a_full_disk_is_explained(monkeypatch):
    def full(**options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(spilling, "MOST_HELD_BYTES", 0)
    monkeypatch.setattr(spilling, "_FILE_BYTES", 0)
    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(OutputError, match=r"No space left.*TMPDIR"):
        spilling.SpilledArray(np.ones(3))
