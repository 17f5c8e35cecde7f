import threading
from typing import Any

import attrs

from clinfw import ANY_OUTCOME, Features, FitError, Problem, Transform, within

# Numba's default threading layer aborts the process if two threads enter it at once.
_ONE_AT_A_TIME = threading.Lock()


@attrs.frozen(kw_only=True)
class UMAP(Transform[Any]):
    """Replaces the features by a UMAP embedding (McInnes et al., 2018), from the extra `umap`.

    A new row is placed at the mean of its `neighbours` nearest training rows, weighted by inverse distance.
    """

    name = "umap"
    requires = ("umap", "sklearn.neighbors")
    outcomes = ANY_OUTCOME
    supervised = False
    savable = False  # the fit holds every training row

    components: int = attrs.field(default=2, validator=within(1, 100))
    neighbours: int = attrs.field(default=15, validator=within(2))
    min_distance: float = attrs.field(default=0.1, validator=within(0, 1))

    def fit(self, problem: Problem) -> Any:
        from sklearn.neighbors import KNeighborsRegressor

        rows, columns = problem.x.shape
        if rows <= max(self.neighbours, self.components) or columns < self.components:
            raise FitError(f"umap has {rows} training rows of {columns} features. Lower `neighbours` or `components`.")
        with _ONE_AT_A_TIME:
            import umap

            embedding = umap.UMAP(
                n_neighbors=self.neighbours,
                n_components=self.components,
                min_dist=self.min_distance,
                init="pca",
                random_state=problem.seed,
                n_jobs=1,
                compatibility_layout=True,  # the library's default is due to change, and would change results
            ).fit_transform(problem.x.copy())
        # The library's own `transform` gives a row a place that depends on the rows sent with it.
        return KNeighborsRegressor(self.neighbours, weights="distance").fit(problem.x, embedding.astype(float))

    def apply(self, fitted: Any, features: Features) -> Features:
        return features.replace(fitted.predict(features.values), [f"UMAP{i + 1}" for i in range(self.components)])
