import pytest

from mudflow.core.channels import Role, parse_channel, role_of, unique_channels

NAMES = {
    Role.TIME: "Time|TIME0|Time 1|Time MSW|HDR-T|Computed Time|Time (s)|TLSW",
    Role.SCATTER: "FSC-A|SSC-B-H|FS INT LIN|FSC.H|FSCW|VSSC1-A|Violet SSC-A|ForSc"
    "|405-SALS|FSC-Width",
    Role.BOOKKEEPING: "|Unnamed: 0|...1|Event #|SORT|SampleID|cell_id|BC3|barcode|UMAP_1"
    "|tSNE2|label",
    Role.INSTRUMENT: "Event_length|Pulse Width|BL1-W|Center|beadDist",
    Role.MASS: "Nd142Di|(Ir191)Dd|209Bi_CD16|X89Y_CD45|CD3(Er170)Di|Cd110Di|CD45_89Y",
    Role.FLUORESCENCE: "FITC-A|CD110|Cd103|SSEA-4|Sortilin|Y586-A|PB450-A|V1-A|TIM-3"
    "|BCL2|IgD|Timer|CellTrace",
}


@pytest.mark.parametrize("role", NAMES)
def test_roles(role):
    assert [name for name in NAMES[role].split("|") if role_of(name) != role] == []


@pytest.mark.parametrize(
    ("header", "detector"),
    [
        ("Comp-FITC-A :: CD3", "FITC-A"),
        ("<FITC-A>::CD3", "FITC-A"),
        ("FJComp.FITC.A....CD3", "FITC.A"),
    ],
)
def test_compensated_headers(header, detector):
    channel = parse_channel(header)
    assert (channel.name, channel.detector, channel.marker) == (header, detector, "CD3")
    assert channel.compensated


def test_a_metal_that_carries_a_barcode_is_no_stain():
    assert not parse_channel("Pd102Di", "102Pd_BC1").stained
    assert parse_channel("Pd102Di", "CD45").stained


def test_numbered_repeats_avoid_names_in_use():
    channels = unique_channels([parse_channel(name) for name in ["a", "a", "a_2", "a"]])
    assert [channel.name for channel in channels] == ["a", "a_3", "a_2", "a_4"]
