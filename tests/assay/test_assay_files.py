import pickle
import subprocess
import sys

import msgspec
import pytest

from mudflow.assay import load_assay
from mudflow.assay.binding import population_key
from mudflow.core.errors import InputError
from mudflow.simulate.lst import simulate_lst

RATIO = '[measures.r]\nkind = "ratio"\nof = "T cells"\nper = "B cells"\n'
SPELLINGS = [
    "cd4pos|cd8pos|dualpos|dualneg|gdt|kappa|lambd|nk|notlymph",
    "CD4+ T cell|CD8+ T cell|CD4/CD8 + T cell|CD4/CD8 \u2013 T cell|Gamma delta T cell"
    "|Kappa B cell|Lambda B cell|CD56+ NK cell|Not lymphocyte",
    "Q3: CD4+ , CD8-|Q1: CD4- , CD8+|Q2: CD4+ , CD8+|Q4: CD4- , CD8-|γδ T-cells"
    "|κ|λ|NK_cells|Non-lymphocytes",
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_flat_labels_get_their_parents(lst, spelling):
    labels = spelling.split("|")
    parents = [("Lymphocytes", "T cells")] * 5 + [("Lymphocytes", "B cells")] * 2
    parents += [("Lymphocytes",), ()]
    expected = {label: (*parent, label) for label, parent in zip(labels, parents, strict=True)}
    assert lst.tree([*sorted(labels), "Blasts"]) == expected | {"Blasts": ("Blasts",)}


def test_a_parent_keeps_the_labs_spelling(lst):
    assert lst.tree(["kappa", "lymphs"])["kappa"] == ("lymphs", "B cells", "kappa")


def test_a_minus_sign_is_part_of_a_name():
    assert len(set(map(population_key, ["CD3", "CD3-", "CD3+", "Kappa", "Kappa-"]))) == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RATIO + "hihg = 3", r"""measures."r"\]: unknown key 'hihg' \(did you mean 'high'"""),
        (RATIO + "review = { hi = 3 }", "unknown key 'hi'.*low, high"),
        (RATIO.replace("measures", "measure"), "did you mean 'measures'"),
        (RATIO.replace("ratio", "ration"), "kind must be .* not 'ration'"),
        (RATIO + "low = 3\nhigh = 1", "low must not be above high"),
        (RATIO + "low = nan", "finite"),
        (RATIO + 'low = "1"', "low"),
        (RATIO + "low = 0,3", "not valid TOML.*line 5"),
        (RATIO + 'positive_for = "CD5"', "'CD5' needs a positive control"),
        ('[measures.r]\nkind = "ratio"\nof = "T"', "a ratio needs per"),
        ('[measures.r]\nkind = "absolute"\nof = "T"\nblood_count = "x"', "no 'x' under"),
        (RATIO + '[populations]\na.parent = "b"\nb.parent = "a"', "its own ancestor"),
        ('extends = "lsr"', "extends must be lst"),
        ('extends = "lst"\nmeasures."CD4:CD9".low = 1', "CD4:CD9.*needs the key 'kind'"),
        ("", "measures nothing"),
        ("#" * 300_000, "not an assay file"),
    ],
    ids=lambda text: text[-20:],
)
def test_mistakes_are_named(assay_file, text, message):
    with pytest.raises(InputError, match=f"lab.toml.*{message}"):
        assay_file(text)


def test_an_unknown_assay_lists_the_built_in_ones():
    with pytest.raises(InputError, match=r"lts.*built-in assay: lst"):
        load_assay("lts")


def test_extending_changes_only_what_is_said(assay_file, lst):
    lab = assay_file(
        '\ufeffextends = "LST"\r\n[measures]\r\n"Kappa:lambda".high = 4\r\n"CD4:CD8" = false\r\n'
        '"B cells".review = false'
    )
    ratio = lab.measures["Kappa:lambda"]
    assert (ratio.low, ratio.high) == (0.3, 4)
    assert lab.measures["B cells"].review is False
    assert lst.measures.keys() - lab.measures.keys() == {"CD4:CD8"}
    assert msgspec.json.encode(lab) != msgspec.json.encode(lst)
    assert pickle.loads(pickle.dumps(lab)) == lab


def test_check_lists_both_sides(assay_file, lst_model):
    lab = assay_file(RATIO.replace("T cells", "T cels") + '[plots]\np = { x = "CD10", y = "CD20" }')
    with pytest.raises(InputError) as refusal:
        lab.check(lst_model)
    for words in ("T cels (did you mean 'T cells'", "Lymphocytes/B cells", "CD10", "CD5 (PerCP"):
        assert words in str(refusal.value)


def test_names_can_be_mapped(assay_file, lst_model):
    text = RATIO.replace("T cells", "Helpers") + '[plots]\np = { x = "CD10", y = "CD20" }\n'
    text += '[populations]\nHelpers.called = "TCRgd-/CD4+ CD8-"\n[markers]\nCD10.called = "APC-A"'
    result = lst_model.gate(simulate_lst(1, events=8_000).sample)
    outcome = assay_file(text).apply(result)[1]
    assert (
        outcome.measure("r").value == result.mask("CD4+ CD8-").sum() / result.mask("B cells").sum()
    )
    assert (outcome.plots[0].x.detector, outcome.plots[0].y.detector) == ("APC-A", "V450-A")


def test_no_slow_library_is_imported(lst_model, lst_study, tmp_path):
    lst_model.save(tmp_path / "m.mudflow")
    script = (
        "import sys, mudflow; from mudflow.assay import load_assay;"
        "result = mudflow.load_model(sys.argv[1]).gate(sys.argv[2]);"
        "assert load_assay('lst').apply(result)[1].clouds;"
        "assert not {'pandas', 'sklearn', 'scipy.special', 'scipy.stats'} & set(sys.modules)"
    )
    files = [tmp_path / "m.mudflow", lst_study.new_files[0]]
    subprocess.run([sys.executable, "-c", script, *files], check=True)
