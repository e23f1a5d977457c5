import pytest

from mudflow.core.errors import CompensationError
from mudflow.formats.matrix_choice import read_compensation


def matrix(tmp_path, text):
    (tmp_path / "matrix.csv").write_text(text.replace("|", "\n"))
    return read_compensation(tmp_path / "matrix.csv")


@pytest.mark.parametrize(
    "text",
    [
        "FITC-A,PE-A|1,0.25|0.5,1",
        "FITC-A,PE-A|0.5,1|1,0.25",
        ",FITC-A,PE-A|1,100,25|2,50,100",
        ";FITC-A :: CD3;PE-A :: CD4|PE-A :: CD4;0,5;1|FITC-A :: CD3;1;0,25",
    ],
)
def test_layouts_of_one_matrix(tmp_path, text):
    found = matrix(tmp_path, text)
    assert (found.detectors, found.coefficients) == (("FITC-A", "PE-A"), ((1, 0.25), (0.5, 1)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("FITC-A,PE-A,APC-A|0.1,1,0.2|0,0.1,1", "2 rows and 3 columns"),
        ("FITC-A,PE-A", "0 rows and 2 columns"),
        ("FITC-A,PE-A|1,|0.5,1", "row 1 has no number under PE-A"),
        ("FITC-A,PE-A|1,0.2|0.5,0.9", "row 2 has 0.9 under PE-A"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(CompensationError, match=message):
        matrix(tmp_path, text)
