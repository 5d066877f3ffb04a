"""Table I: classification accuracy on optdigits, before and after 10 randomizations."""

from accuracy import accuracies, tuned_svm
from common import PUBLISHED, load, save

import nullstraw as ns

X, y = load("optdigits", "digit")
classifiers = {
    "SVM": tuned_svm(X, y),
    "k-means, k=10": ns.KMeansClassifier(),
    "k-means, k=50": ns.KMeansClassifier(50, n_init=1),
}
nulls = {"PCARand, published": PUBLISHED, "Margins": ns.Margins(exact=False)}
save("table1_optdigits", accuracies(X, y, classifiers, nulls))
