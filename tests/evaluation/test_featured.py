import pandas as pd

from mudflow.evaluation.tables import featured_method


def test_the_default_method_is_featured_even_where_another_is_ahead():
    assert featured_method(pd.DataFrame({"method": ["cart", "template", "auto"]})) == "auto"
    assert featured_method(pd.DataFrame({"method": ["template", "cart", "lda"]})) == "cart"
