from dataclasses import replace

import numpy as np

from corate.core import softmax


def test_the_weights_without_a_signal_are_close_to_those_fitted_without_it():
    random, users, each = np.random.default_rng(0), 3000, 10
    features = random.normal(size=(users * each, 3)).astype(np.float32)
    features[:, 2] = 0.9 * features[:, 0] + 0.4 * features[:, 2]
    utility = (features @ [0.5, 0.5, 0.5] + random.gumbel(size=users * each)).reshape(users, each)
    chosen = (utility == utility.max(axis=1, keepdims=True)).ravel() * 1.0
    indptr = np.arange(users + 1) * each
    choices = softmax.Choices(indptr, features, chosen, random.normal(size=(users, 2)))
    dropped, whole = np.array([False, False, True]), softmax.fit(choices)

    refitted = softmax.fit(replace(choices, features=features * ~dropped)).standard
    assert refitted[0, 0] > whole.standard[0, 0] + 0.3
    np.testing.assert_allclose(
        softmax.without(choices, whole, dropped).standard, refitted, atol=0.03
    )
