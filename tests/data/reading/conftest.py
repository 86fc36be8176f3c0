import openpyxl
import pytest

from evoann.data.reading import read_table


@pytest.fixture
def saved(tmp_path):
    """Write text, bytes, or a workbook's rows, and return the path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        if isinstance(content, list):
            workbook = openpyxl.Workbook()
            for row in content:
                workbook.active.append(row)
            workbook.save(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved):
    return lambda content, **options: read_table(saved(content), **options)


@pytest.fixture
def read_column(read):
    """Read cells as the second column of a tab-separated file. Missing values become None."""

    def run(cells, **options):
        text = "n\tx\n" + "".join(f"{7 * row % 5}\t{cell}\n" for row, cell in enumerate(cells))
        column = read(text, **options)["x"]
        return column.astype(object).where(column.notna(), None).tolist()

    return run
