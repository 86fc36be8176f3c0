import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from evoann.som.clustering import CLUSTER_FILES


@pytest.fixture
def table(tmp_path):
    X, y = make_blobs(240, 3, centers=3, random_state=1)
    frame = pd.DataFrame(X.round(3), columns=["$a^{$", "<i>b</i>", "cluster"])
    frame.insert(0, "id", [f"r{row:03}" for row in range(240)])
    frame.assign(kind=np.array(["<script>", "=1+1", "c"])[y]).to_csv(
        tmp_path / "t.csv", index=False
    )
    return tmp_path / "t.csv"


def test_a_table_becomes_a_folder_and_a_map_that_predicts(cli, table, tmp_path):
    out = tmp_path / "out"
    result = json.loads(cli("cluster", table, "--target", "kind", "--out", out, "--json").out)
    assert result["n_clusters"] == 3 and result["agreement"]["adjusted_rand_index"] == 1
    assert "kind" not in result["clusters"][0]["average_member"]
    assert {rule["then"] for rule in result["rules"]} == {0, 1, 2}
    assert {path.name for path in out.iterdir()} == set(CLUSTER_FILES)
    page = (out / "clusters.html").read_text()
    assert "&lt;i&gt;b" in page and "<i>" not in page and "<script" not in page
    rows = pd.read_csv(out / "clusters.csv")
    assert rows["input_cluster"].equals(pd.read_csv(table)["cluster"])
    assert "=1+1" not in set(rows["kind"])
    predicted = pd.read_csv(io.StringIO(cli("predict", out / "map.evoann", table).out))
    assert predicted["prediction"].equals(rows["cluster"]) and predicted["id"].equals(rows["id"])


def test_a_table_without_clusters_says_so(cli, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=list("abc"))
    frame.to_csv(tmp_path / "t.csv", index=False)
    flags = ["--shape", "9x6", "--no-scale", "--grid", "rectangular", "--target", "c"]
    result = cli("cluster", tmp_path / "t.csv", *flags, "--out", tmp_path)
    assert result.code == 0 and result.out.startswith("No separate clusters")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--shape", "big"], "20x20"),
        (["--shape", "9000x9000"], "limit"),
        (["--clusters", "0"], "clusters"),
        (["--clusters", "999"], "fewer clusters"),
        (["--target", "knd"], "Did you mean"),
    ],
)
def test_mistakes_exit_2_and_write_nothing(cli, table, tmp_path, flags, cause):
    result = cli("cluster", table, *flags, "--out", tmp_path / "out")
    assert result.code == 2 and cause in result.err and not (tmp_path / "out").exists()


def test_the_input_is_never_overwritten(cli, table, tmp_path):
    source = table.rename(tmp_path / "clusters.csv")
    assert "overwrite" in cli("cluster", source, "--out", tmp_path).err
