import json
from pathlib import Path

import pandas as pd
import pytest
from chispa import assert_df_equality
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import LogisticRegression

import sparkfair as sf
from sparkfair import mitigation
from sparkfair.mitigation import (
    DisparateImpactRemover,
    FairRepresentation,
    GroupCalibration,
    GroupThresholds,
    ProxyRemover,
    Resampling,
    Reweighing,
    ReweighingModel,
)

OPTIONS = {"protected": ["sex"], "outcome": "good", "favorable": 1}
SCORED = {"protected": ["sex"], "score": "score", "label": "good", "favorable": 1}
FEATURES = ["skill", "zip", "noise"]
STAGES = [
    Reweighing(**OPTIONS | {"protected": ["sex", "noise"]}, recode={"sex": {"F": "Female"}}, bins={"noise": [0]}),
    Resampling(**OPTIONS, method="both"),
    DisparateImpactRemover(protected="sex", features=["skill"], level=0.5),
    FairRepresentation(**OPTIONS, features=FEATURES, prototypes=2, max_iterations=5),
    ProxyRemover(**OPTIONS, features=FEATURES),
    GroupThresholds(**SCORED, constraint="equalized_odds", costs={"false_positive": 2, "false_negative": 1}),
    GroupCalibration(**SCORED),
]


@pytest.mark.parametrize("stage", STAGES, ids=lambda stage: type(stage).__name__)
def test_stages_and_models_survive_saving(stage, rows, tmp_path):
    model = stage.fit(rows)
    stage.save(tmp_path / "stage")
    model.save(tmp_path / "model")
    for loaded in (type(model).load(tmp_path / "model"), type(stage).load(tmp_path / "stage").fit(rows)):
        pd.testing.assert_frame_equal(loaded.transform(rows), model.transform(rows), check_exact=True)
        assert str(loaded) == str(model)
    json.loads((tmp_path / "model" / "sparkfair.json").read_text(), parse_constant=pytest.fail)


def test_models_of_format_version_1_still_open():
    folder = Path(__file__).parent / "version_1"
    expected = pd.read_csv(folder / "expected.csv")
    rows = expected[["id", "sex", "skill", "score", "good"]]
    for name in ("Reweighing", "DisparateImpactRemover", "FairRepresentation", "GroupCalibration", "GroupThresholds"):
        rows = getattr(mitigation, f"{name}Model").load(folder / name).transform(rows)
    pd.testing.assert_frame_equal(rows, expected)


def test_saving_loses_nothing_and_loading_says_what_is_wrong(rows, tmp_path):
    model, path = Reweighing(**OPTIONS).fit(rows), tmp_path / "model"
    model.save(path)
    with pytest.raises(sf.OptionError, match="exists"):
        model.save(path)
    with pytest.raises(sf.OptionError, match="something other"):
        model.write().overwrite().save(tmp_path)
    model.write().overwrite().save(path)
    with pytest.raises(sf.DataError, match="ReweighingModel"):
        Reweighing.load(path)
    text = (path / "sparkfair.json").read_text()
    for changed, message in ((text.replace('"format_version": 1', '"format_version": 2'), "Upgrade"), ("{", "damaged")):
        (path / "sparkfair.json").write_text(changed)
        with pytest.raises(sf.DataError, match=message):
            ReweighingModel.load(path)


def test_an_option_can_be_tuned_as_a_param(rows):
    stage = GroupThresholds(**SCORED)
    rates = stage.fit(rows, {stage.param("target"): 0.95}).groups["selection_rate"]
    assert rates.min() / rates.max() >= 0.95 > stage.target


@pytest.mark.usefixtures("spark_ml")
def test_a_saved_pipeline_scores_every_new_case_once(frame, tmp_path):
    stages = [
        Reweighing(**OPTIONS | {"protected": ["race"]}),
        DisparateImpactRemover(protected="sex", features="skill"),
        ProxyRemover(**OPTIONS, features=[*FEATURES, "race"], output="features"),
        LogisticRegression(labelCol="good", weightCol="weight", maxIter=5),
        GroupThresholds(**SCORED | {"score": "probability"}, target=0.99),
    ]
    fitted = Resampling(**OPTIONS, method="under", id="id").before(Pipeline(stages=stages)).fit(frame)
    assert fitted.stages[-1].groups["n"].sum() < frame.count() == fitted.transform(frame).count()
    fitted.save(str(tmp_path / "pipeline"))
    new = frame.drop("good")
    found, expected = (m.transform(new) for m in (PipelineModel.load(str(tmp_path / "pipeline")), fitted))
    assert found.columns[-5:] == ["features", "rawPrediction", "probability", "prediction", "decision"]
    assert_df_equality(found.select("id", "decision"), expected.select("id", "decision"), ignore_row_order=True)


@pytest.mark.usefixtures("spark_ml")
def test_resampling_acts_in_a_nested_pipeline_or_is_refused(frame):
    resampling, learner = Resampling(**OPTIONS, method="under", id="id"), GroupThresholds(**SCORED)
    nested = Pipeline(stages=[Pipeline(stages=[resampling.before(learner)])]).fit(frame)
    assert nested.stages[0].stages[0].groups["n"].sum() < frame.count() == nested.transform(frame).count()
    for stages in ([resampling, learner], [Pipeline(stages=[resampling]), learner]):
        with pytest.raises(sf.OptionError, match="before"):
            Pipeline(stages=stages).fit(frame)


@pytest.mark.usefixtures("spark_ml")
def test_a_resampling_stage_of_a_saved_pipeline_passes_rows_through(frame, tmp_path):
    PipelineModel([Resampling(**OPTIONS, method="under").fit(frame)]).save(str(tmp_path / "pipeline"))
    assert_df_equality(PipelineModel.load(str(tmp_path / "pipeline")).transform(frame), frame)
