"""When a missed fraud costs ten false alarms, train on that cost itself, or weigh the frauds."""

import numpy as np
from sklearn.datasets import make_classification
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import train_test_split

import evoann

X, y = make_classification(25_000, 8, weights=[0.9], class_sep=0.7, flip_y=0.05, random_state=0)
labels = np.array(["fine", "fraud"])[y]
# Frauds are rare, so it takes many test rows to tell these costs apart.
X_train, X_test, y_train, y_test = train_test_split(
    X, labels, train_size=4500, stratify=labels, random_state=0
)

# A row for each true class and a column for each predicted one, in the order of classes_.
costs = np.array([[0, 1], [10, 0]])

for name, settings in {
    "es on the MSE": {},
    "es on the costs": {"costs": costs},
    "es with class weights": {"class_weight": {"fraud": 10}},
    "adam with class weights": {"learner": "adam", "class_weight": {"fraud": 10}},
}.items():
    model = evoann.NetworkClassifier(hidden=(6,), budget=5000, **settings).fit(X_train, y_train)
    counts = confusion_matrix(y_test, model.predict(X_test))
    print(
        f"{name:24} cost per row {(counts * costs).sum() / counts.sum():.3f}, "
        f"missed frauds {counts[1, 0]}, false alarms {counts[0, 1]}"
    )
