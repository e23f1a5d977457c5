import pickle

import numpy as np
from sklearn.base import clone
from support import tubes

import mudflow


def test_auto_is_an_estimator_that_adapts_to_each_sample():
    def events(seed):
        table = tubes.labelled_table(seed, 3000)
        return table.drop(columns="label").to_numpy(), table["label"].to_numpy(str)

    (first, one), (second, two), (new, truth) = map(events, range(3))
    gater = clone(mudflow.AutoGater(random_state=1))
    gater.fit(np.r_[first, second], np.r_[one, two], groups=np.repeat(["b", "a"], 3000))
    gater = pickle.loads(pickle.dumps(gater))
    assert gater.score(new, truth) > 0.99
    mixed = np.stack([new, new + 2], axis=1).reshape(-1, 2)
    together = gater.predict_proba(mixed, groups=[0, 1] * 3000)
    assert np.array_equal(together[1::2], gater.predict_proba(new + 2))
    assert gater.score(new + 2, truth) > gater.set_params(adapt=False).score(new + 2, truth)
