from collections import Counter

import pytest

from evoann.comparison.folder import REPORT_FILES
from evoann.errors import InputError
from evoann.explain.explanation import EXPLANATION_FILES
from evoann.explain.rules.api import RULE_FILES
from evoann.plotting.files import render_page, write_files
from evoann.som.clustering import CLUSTER_FILES
from evoann.storage.folders import check_folder


def test_commands_can_share_a_folder():
    names = Counter([*REPORT_FILES, *RULE_FILES, *EXPLANATION_FILES, *CLUSTER_FILES])
    assert max(names.values()) == 1


@pytest.mark.parametrize(
    ("names", "own"),
    [
        (RULE_FILES, "rules.sql"),
        (EXPLANATION_FILES, "members.csv"),
        (CLUSTER_FILES, "clusters.csv"),
    ],
)
def test_only_an_earlier_result_may_be_replaced(tmp_path, names, own):
    (tmp_path / own).write_text("the user's own")
    with pytest.raises(InputError, match=f"{own} would be overwritten"):
        check_folder(tmp_path, names, [])
    (tmp_path / names[0]).write_text("<html>the user's own page</html>")
    with pytest.raises(InputError, match="would be overwritten"):
        check_folder(tmp_path, names, [])
    (tmp_path / names[0]).write_text(render_page("plotting/templates/base.html"))
    check_folder(tmp_path, names, [])


def test_a_file_that_no_longer_applies_is_removed(tmp_path):
    write_files(tmp_path, {"page.html": "old", "rules.sql": "old"})
    write_files(tmp_path, {"page.html": "new", "rules.sql": None, "absent.png": None})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"page.html": "new"}
