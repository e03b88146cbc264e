"""The peers of the speed benchmark: peers.py NAME RATINGS OUT. Each goes from file to lists.

Each imports only what it needs, since start-up counts.
"""

import sys
from typing import Any

K, N = 50, 10


def preferences(path: str) -> tuple[Any, Any, Any]:
    import numpy as np
    import pandas as pd
    from scipy.sparse import csr_matrix

    frame = pd.read_parquet(path, columns=["user", "item", "rating"])
    (rows, users), (columns, items) = pd.factorize(frame["user"]), pd.factorize(frame["item"])
    ratings = frame["rating"].to_numpy(np.float32)
    return csr_matrix(((ratings / ratings.max()) ** 2, (rows, columns))), users, items


def write(out: str, users: Any, items: Any, scores: Any) -> None:
    import pandas as pd

    pd.DataFrame({"user": users, "item": items, "score": scores}).to_parquet(out)


def run_similaripy(path: str, out: str, by_item: bool = False) -> None:
    import similaripy

    matrix, users, items = preferences(path)
    # It counts a row among its own neighbours.
    near = similaripy.cosine(matrix.T if by_item else matrix, k=K + 1, verbose=False).tocsr()
    factors = (matrix, near.T) if by_item else (near, matrix)
    best = similaripy.dot_product(*factors, k=N, filter_cols=matrix, verbose=False).tocoo()
    write(out, users[best.row], items[best.col], best.data)


def run_implicit(path: str, out: str) -> None:
    import numpy as np
    from implicit.nearest_neighbours import CosineRecommender

    matrix, users, items = preferences(path)
    matrix = matrix.astype(np.float64)
    model = CosineRecommender(K=K + 1)
    model.fit(matrix, show_progress=False)
    best, scores = model.recommend(np.arange(len(users)), matrix, N=N)
    write(out, np.repeat(users, N), items[best.ravel()], scores.ravel())


def run_lenskit(path: str, out: str, by_item: bool = False) -> None:
    import pandas as pd
    from lenskit import batch, topn_pipeline
    from lenskit.data import from_interactions_df
    from lenskit.knn import ItemKNNScorer, UserKNNScorer

    frame = pd.read_parquet(path, columns=["user", "item"])
    scorer = (
        ItemKNNScorer(max_nbrs=K, save_nbrs=K, feedback="implicit")
        if by_item
        else UserKNNScorer(max_nbrs=K, feedback="implicit")
    )
    pipeline, data = topn_pipeline(scorer, n=N), from_interactions_df(frame)
    pipeline.train(data)
    batch.recommend(pipeline, data.users.ids(), N).save_parquet(out)


def session() -> Any:
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.config("spark.ui.enabled", "false")
    return builder.config("spark.driver.host", "127.0.0.1").getOrCreate()


def run_als(path: str, out: str) -> None:
    from pyspark.ml.recommendation import ALS

    ratings = session().read.parquet(path)
    ALS(rank=64, seed=0).fit(ratings).recommendForAllUsers(N).write.parquet(out)


def run_count(path: str, out: str) -> None:
    print(session().read.csv(path, header=True).count())


PEERS: dict[str, Any] = {
    "similaripy": run_similaripy,
    "similaripy-item": lambda path, out: run_similaripy(path, out, by_item=True),
    "implicit": run_implicit,
    "lenskit": run_lenskit,
    "lenskit-item": lambda path, out: run_lenskit(path, out, by_item=True),
    "spark-als": run_als,
    "spark-count": run_count,
}

if __name__ == "__main__":
    PEERS[sys.argv[1]](*sys.argv[2:])
