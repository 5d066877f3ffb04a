"""Table II: classification accuracy on Letter, before and after randomization.

An SVM is slow to train on rows that it cannot separate, so the default takes a quarter of the
rows. `--rows 20000` takes them all.
"""

import argparse

from accuracy import accuracies, tuned_svm
from common import PUBLISHED, load, save

import nullstraw as ns

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rows", type=int, default=5000)
parser.add_argument("--randomizations", type=int, default=10)
options = parser.parse_args()

X, y = (part[: options.rows] for part in load("letter", "lettr"))
classifiers = {"SVM": tuned_svm(X, y), "k-means, k=26": ns.KMeansClassifier()}
nulls = {"PCARand, published": PUBLISHED, "Margins": ns.Margins(exact=False)}
save(f"table2_letter_{len(X)}", accuracies(X, y, classifiers, nulls, options.randomizations))
