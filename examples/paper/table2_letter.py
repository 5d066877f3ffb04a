"""Table II: classification accuracy on Letter, before and after 10 randomizations.

An SVM is slow to train on rows that it cannot separate. `--rows 5000` uses a part of the data.
"""

import argparse

from accuracy import accuracies, tuned_svm
from common import PUBLISHED, load, save

import nullstraw as ns

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rows", type=int, default=20_000)
X, y = (part[: parser.parse_args().rows] for part in load("letter", "lettr"))
classifiers = {"SVM": tuned_svm(X, y), "k-means, k=26": ns.KMeansClassifier()}
nulls = {"PCARand, published": PUBLISHED, "Margins": ns.Margins()}
save("table2_letter", accuracies(X, y, classifiers, nulls))
