"""Metrics from an outside library."""

import pandas as pd
import pytrec_eval


def trec_eval(lists, relevant, n):
    """Means over the users of `relevant`, in which a user without a list scores 0."""
    return trec_eval_by_user(lists, relevant, n).mean().to_dict()


def trec_eval_by_user(lists, relevant, n):
    names = {"ndcg": f"ndcg_cut_{n}", "precision": f"P_{n}", "recall": f"recall_{n}"}
    names |= {"map": f"map_cut_{n}", "hit_rate": f"success_{n}", "r_precision": "Rprec"}
    truth = {user: dict.fromkeys(items, 1) for user, items in relevant.items()}
    run = {
        user: {item: float(-place) for place, item in enumerate(items)}
        for user, items in lists.items()
        if len(items)
    }
    found = pytrec_eval.RelevanceEvaluator(truth, set(names.values())).evaluate(run)
    frame = pd.DataFrame(found, index=list(names.values()), columns=list(truth), dtype=float)
    return frame.T.fillna(0).set_axis(list(names), axis=1)
