"""The hinge solver beside scikit-learn's SVC on the same weighted sample: model 1, m = 5.

python benchmarks/speed.py
"""

import subprocess
import sys
from functools import partial

from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.svm import SVC
from timing import costs, seconds, show

import drkm4mc as km

LAMS, SIGMAS = [0.001, 0.01, 0.1, 1, 10], [0.01, 0.1, 1, 10]
COUNT_COMPILES = """
from numba.core import event
with event.install_recorder("numba:compile") as recorder:
    import drkm4mc as km
    d = km.gen_data(1, 400, 0)
    for loss in ("quadratic", "hinge"):
        km.dr(d.X, d.y, loss=loss, random_state=0).predict(d.X)
print(len(recorder.buffer) // 2)
"""


def compare(n):
    d = km.gen_data(1, n, random_state=0)
    s = km.augment(d.X, d.y, min_propensity=0, random_state=0)

    def our_search(jobs):  # includes the nuisance models of every fold, which the peer is spared
        km.dr(
            d.X,
            d.y,
            lam=LAMS,
            sigma=SIGMAS,
            min_propensity=0,
            loss="hinge",
            standardize=False,
            n_jobs=jobs,
            random_state=0,
        )

    def peer_search(jobs):
        grid = {"C": [1 / (2 * n * lam) for lam in LAMS], "gamma": SIGMAS}
        search = GridSearchCV(SVC(cache_size=1000), grid, cv=GroupKFold(5), n_jobs=jobs)
        search.fit(s.X, s.y, groups=s.subject, sample_weight=s.weight)

    def our_fit(jobs):
        km.KernelMachine(0.01 * n / s.weight.sum(), 1.0, n_jobs=jobs).fit(s.X, s.y, s.weight)

    def peer_fit(jobs):
        SVC(C=1 / (2 * n * 0.01), gamma=1.0, cache_size=1000).fit(s.X, s.y, s.weight)

    for task, ours, peer, jobs in (("search", our_search, peer_search, 2), ("one fit", our_fit, peer_fit, 1)):
        ours(jobs)
        own, other = (seconds(partial(ours, jobs)), seconds(partial(peer, jobs), 1 if n > 1000 and jobs > 1 else 2))
        shares = costs(partial(ours, 1))
        kernel = shares.pop("fill_rbf")
        name, share = next(iter(shares.items()))
        yield {
            "n": n,
            "Points": len(s.y),
            "Task": task,
            "Cores": jobs,
            "drkm4mc, s": f"{own:.3f}",
            "SVC, s": f"{other:.3f}",
            "Ratio": f"{other / own:.0f}",
            "Kernel's share": f"{kernel:.0%}",
            "Largest other": f"`{name}` {share:.0%}",
        }


if __name__ == "__main__":
    show([row for n in (400, 1500) for row in compare(n)])
    counts = [subprocess.check_output([sys.executable, "-c", COUNT_COMPILES], text=True).strip() for _ in range(2)]
    print(f"Functions compiled in the second process: {counts[1]}")
