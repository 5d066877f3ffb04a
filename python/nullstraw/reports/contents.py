"""What the report of each kind of result holds."""

import pandas as pd

import nullstraw as ns

from .._engine.result import Result
from .clusterings import Map, clustering_sections
from .page import Section
from .wording import plain

_QVALUE = (
    "A q-value is a p-value that allows for the number of tests: of the findings with a q-value "
    "below 0.05, at most 5% are expected to be chance."
)
_AGAINST_NULL = (
    "The null model makes random data sets that keep some of the structure of the real one. "
)
_FAR_FROM_GREY = (
    "Grey shows the random data sets, and orange the real one: the further apart they are, the "
    "less that structure explains."
)
#: By the result's class: the title, how to read the plot, and how to read the table.
_GUIDES = {
    "AuditResult": ("Audit of the clusters", "", ""),
    "SplitResult": ("Distinct groups", "", ""),
    "MembershipResult": ("Cluster membership", "", ""),
    "MarkerResult": ("Markers", "", ""),
    "CorrelationResult": (
        "Correlations",
        _AGAINST_NULL + "On the left is the correlation of each pair of columns, and a triangle "
        "marks one that this structure does not explain. On the right, a pair above the line is "
        "more strongly correlated in the real data than in the random data.",
        "Each line is a pair of columns. Its verdict is “high” if the correlation is stronger than "
        "in the random data, and “low” if it is weaker. Where the table has “within”, that is the "
        "correlation inside the clusters, and a “reversal” has the other sign there. " + _QVALUE,
    ),
    "FeatureResult": (
        "Columns that drive the components",
        "A component is a pattern that many columns share. On the left, p-values near 0 are the "
        "columns that follow the components, and the others spread evenly. In the middle is each "
        "column's chance of following them (PIP). On the right, the real columns' strength (F) "
        "stands beside that of shuffled columns, in grey.",
        "Each line is a column, and “pip” is the chance that it follows the components. " + _QVALUE,
    ),
    "RandomizationResult": ("Randomization test", _AGAINST_NULL + _FAR_FROM_GREY, _QVALUE),
    "ClassificationResult": (
        "Classification test",
        _AGAINST_NULL + _FAR_FROM_GREY,
        "The statistic is the accuracy on held-out rows, beside its mean in the random data.",
    ),
    "Diagnosis": (
        "What the null model keeps",
        _AGAINST_NULL + "Where the random data follow the real data, that property is kept, and "
        "a test against this model cannot count it as a finding.",
        "Each line is a measure of the real data, with its mean and spread in the random data.",
    ),
    "KResult": (
        "The number of clusters",
        "Each number of clusters gets a score, and the large dot is the one that was chosen.",
        "Each line is a number of clusters.",
    ),
    "ComponentsResult": (
        "The number of components",
        "A component is kept if it holds more variance than noise would in its place, "
        "which the grey band shows.",
        "Each line is a component, with its share of the variance and the share that noise gives.",
    ),
}


def title_of(result: Result) -> str:
    return _guide(result)[0]


def contents(result: Result, where: Map | None = None) -> list[Section]:
    """The sections between the verdict and the settings."""
    match result:
        case ns.AuditResult():
            where = where or Map.of_components(result.coordinates)
            split = None if result.found and result.split.n_groups == 1 else result.split
            return clustering_sections(where, split, result.membership, result.markers)
        case ns.SplitResult():
            return clustering_sections(where, split=result)
        case ns.MembershipResult():
            return clustering_sections(where, membership=result)
        case ns.MarkerResult():
            return clustering_sections(None, markers=result)
    _, about_plot, about_table = _guide(result)
    table, figure = result.to_frame(), result.plot()
    if not isinstance(table.index, pd.RangeIndex) or table.index.name is not None:
        table = table.reset_index(allow_duplicates=True)
    for title in figure.texts:
        title.set_text(plain(title.get_text(), result))
    return [
        Section("The evidence", about_plot, figure),
        Section("The numbers", about_table, table=table),
    ]


def _guide(result: Result) -> tuple[str, str, str]:
    return _GUIDES.get(type(result).__name__, ("Result", "", ""))
