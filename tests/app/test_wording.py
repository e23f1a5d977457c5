import pytest

from mudflow.app.wording import for_page


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("a.fcs has no CD3. Give --channel-map.", "a.fcs has no CD3. Give “Renamed channels”."),
        ("It is too long. Use --max-events to shorten it.", "It is too long."),
        ("It is old. `mudflow export x` renews it.", "It is old."),
        ("--samples: the sheet is empty.", "The sheet is empty."),
        ("It has: a, b, c, d, e, f, g, h, i.", "It has: a, b, c, d, e, f, …"),
    ],
)
def test_messages_name_the_pages_controls_and_no_terminal_options(message, shown):
    assert for_page(message) == shown
