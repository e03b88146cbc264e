import numpy as np
import pandas as pd
import surprise

from tests.driving import run_file, settings_of


def test_similarities_equal_those_of_surprise(local, shared):
    path = shared / "data/ml-latest-small/ratings.csv"
    ratings = pd.read_csv(path, dtype={"userId": str}).iloc[:, :3]
    training = surprise.Dataset.load_from_df(ratings, surprise.Reader()).build_full_trainset()
    for measure in ("pearson", "msd"):
        peer = surprise.KNNBasic(sim_options={"name": measure}, verbose=False).fit(training).sim
        np.fill_diagonal(peer, 0)
        chosen = settings_of("textbook", neighbours__measure=measure)
        ours, _ = run_file(local, path, chosen, "user_neighbours")
        users, others = (ours[name].map(training.to_inner_uid) for name in ("user", "neighbour"))
        ranked = -np.sort(-peer, axis=1)[:, :50]
        assert len(ours) == (ranked > 1e-9).sum()
        np.testing.assert_allclose(ours.similarity, peer[users, others], atol=1e-6)
        np.testing.assert_allclose(ours.similarity, ranked[users, ours["rank"] - 1], atol=1e-6)


def test_movietweetings_runs_as_it_is(local, shared):
    path = shared / "data/movietweetings-100k/ratings.dat"
    lists, facts = run_file(local, path, settings_of(), "recommendations")
    assert (facts["ratings"], facts["users"], facts["scale"]) == (100_000, 16_554, [0, 10])
    assert len(lists) == 165_540
    assert (lists["item"].str.len() == 7).all()
