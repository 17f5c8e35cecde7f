"""Clusters the training rows, and tells a model which cluster each row belongs to."""

from collections.abc import Mapping

import attrs
import numpy as np

from clinfw import ANY_OUTCOME, Features, FitError, Problem, State, Transform, positive, within
from clinfw.plugins.transforms.columns import appended
from clinfw.stats.arrays import Array

# Ward's method holds every pair's distance, so a larger cohort is clustered on about this many rows.
WARD_ROWS = 4000


@attrs.frozen(kw_only=True)
class Phenotypes(Transform[State]):
    """Clusters are numbered from the largest, which is the reference and gets no column."""

    outcomes = ANY_OUTCOME
    supervised = False

    clusters: int = attrs.field(default=3, validator=within(2))
    keep_features: bool = True  # or else the membership columns take their place

    def describe(self, problem: Problem) -> State:
        """Arrays with a row for each cluster."""
        raise NotImplementedError

    def membership(self, clusters: State, x: Array) -> Array:
        """Each row's share [clusters, rows] in each cluster: by default, all in the one with the nearest centre."""
        centres = clusters["centres"]
        nearest = (np.vecdot(centres, centres)[:, None] - 2 * centres @ x.T).argmin(axis=0)
        return np.eye(len(centres))[:, nearest]

    def fit(self, problem: Problem) -> State:
        if (patients := len(np.unique(problem.patients))) <= self.clusters:
            raise FitError(f"{self.name} cannot find {self.clusters} clusters among {patients} training patients.")
        clusters = self.describe(problem)
        shares = self.membership(clusters, problem.x).mean(axis=1)
        order = np.argsort(-shares, kind="stable")
        return {"clusters": {key: value[order] for key, value in clusters.items()}, "shares": shares[order]}

    def apply(self, fitted: State, features: Features) -> Features:
        columns = self.membership(fitted["clusters"], features.values)[1:]
        names = [f"{self.name} cluster {i + 2}" for i in range(len(columns))]
        return appended(features, columns, names) if self.keep_features else features.replace(columns.T, names)

    def tables(self, fitted: State) -> Mapping[str, State]:
        names = [f"{self.name} cluster {i + 1}" for i in range(len(fitted["shares"]))]
        return {"phenotypes": {"phenotype": names, "share of training rows": fitted["shares"]}}


@attrs.frozen(kw_only=True)
class KMeans(Phenotypes):
    """Adds 0/1 columns for k-means clusters, bar the largest. A row joins the cluster with the nearest centre."""

    name = "kmeans"
    requires = ("sklearn.cluster",)

    def describe(self, problem: Problem) -> State:
        from sklearn import cluster

        found = cluster.KMeans(self.clusters, n_init=5, random_state=problem.seed).fit(problem.x)
        return {"centres": found.cluster_centers_}


@attrs.frozen(kw_only=True)
class Hierarchical(Phenotypes):
    """Adds 0/1 columns for the clusters of Ward's method, bar the largest.

    A tree has no place for a new row, so every row, training ones too, joins the cluster with the nearest mean.
    """

    name = "hierarchical"
    requires = ("scipy.cluster.hierarchy",)

    def describe(self, problem: Problem) -> State:
        from scipy.cluster.hierarchy import fcluster, ward

        x, patients = problem.x, np.unique(problem.patients)
        if len(x) > WARD_ROWS:
            drawn = np.random.default_rng(problem.seed).permutation(patients)[: -(-len(patients) * WARD_ROWS // len(x))]
            x = x[np.isin(problem.patients, drawn)]
        labels = fcluster(ward(x), self.clusters, "maxclust")
        return {"centres": np.array([x[labels == label].mean(axis=0) for label in np.unique(labels)])}

    def fit(self, problem: Problem) -> State:
        return super().fit(problem) | {"sampled": len(problem.x) > WARD_ROWS}

    def notes(self, fitted: State) -> list[str]:
        note = f"hierarchical grew its tree on a random sample of patients, with about {WARD_ROWS:,} rows."
        return [note] if fitted["sampled"] else []


@attrs.frozen(kw_only=True)
class GaussianMixture(Phenotypes):
    """Adds each row's probability of belonging to each component of a Gaussian mixture, bar the largest.

    Covariances are diagonal. `variance_floor` is added to them, so that no component collapses onto a 0/1 feature.
    """

    name = "gaussian_mixture"
    requires = ("sklearn.mixture",)
    variance_floor: float = attrs.field(default=0.01, validator=positive)

    def describe(self, problem: Problem) -> State:
        from sklearn import mixture

        found = mixture.GaussianMixture(
            self.clusters,
            covariance_type="diag",
            reg_covar=self.variance_floor,
            max_iter=500,
            random_state=problem.seed,
        ).fit(problem.x)
        return {"centres": found.means_, "variances": found.covariances_, "weights": found.weights_}

    def membership(self, clusters: State, x: Array) -> Array:
        from scipy.special import softmax

        centres, variances = clusters["centres"], clusters["variances"]
        distances = np.array([(x - c) ** 2 @ (1 / v) for c, v in zip(centres, variances, strict=True)])
        prior = np.log(clusters["weights"]) - np.log(variances).sum(axis=1) / 2
        return softmax(prior[:, None] - distances / 2, axis=0)
