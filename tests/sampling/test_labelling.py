import pytest

import sparkfair as sf
from sparkfair.demo import lending
from sparkfair.options.audit import AuditOptions
from sparkfair.options.spec import Spec
from sparkfair.sampling.drawing import draw_for_audit

OPTIONS = {"protected": ["race", "sex"], "outcome": "approved", "favorable": 1}
MORE = {"strata": "region", "label": "repaid", "score": "score"}


@pytest.mark.parametrize(
    "analysis",
    [
        sf.msd,
        sf.linf,
        sf.search_subgroups,
        sf.disparate_impact,
        sf.error_rates,
        sf.stratified_impact,
        sf.score_analysis,
    ],
)
def test_a_result_shown_alone_says_that_it_is_from_a_sample(analysis):
    rows = lending(3000)
    sample = draw_for_audit(rows, Spec.of(**OPTIONS, **MORE), AuditOptions(sample=400))
    for data, expected in ((rows, False), (sample, True)):
        result = analysis(sf.count(data, **OPTIONS, **MORE))
        assert ("from a sample" in str(result)) == expected
        assert ("from a sample" in result._repr_html_()) == expected
        assert ("'from_sample': True" in str(result.to_dict())) == expected
