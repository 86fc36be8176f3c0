import pytest
from sklearn import datasets

from evoann.data.sources import BUILT_IN


@pytest.mark.parametrize("name", ["iris", "wine", "breast-cancer", "digits", "diabetes"])
def test_a_shipped_table_equals_scikit_learns(name):
    options = {"scaled": False} if name == "diabetes" else {}
    bunch, table = getattr(datasets, f"load_{name.replace('-', '_')}")(**options), BUILT_IN[name]()
    labels = bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target
    assert list(table.columns[:-1]) == list(bunch.feature_names)
    assert (table.iloc[:, :-1].to_numpy() == bunch.data).all()
    assert table.iloc[:, -1].tolist() == labels.tolist()
