"""Reduce disparate impact before, during and after training. Start with `alternatives`."""

from typing import TYPE_CHECKING

from sparkfair.lazy import lazy_names

__all__, __getattr__ = lazy_names(__name__)  # saved models are found by these names

if TYPE_CHECKING:
    from sparkfair.mitigation.search.comparison import BeforeAndAfter, before_and_after
    from sparkfair.mitigation.search.cutoffs import alternatives
    from sparkfair.mitigation.search.results import Alternatives
    from sparkfair.mitigation.stages.calibration import GroupCalibration, GroupCalibrationModel
    from sparkfair.mitigation.stages.proxies import ProxyRefits, ProxyRefitsModel, ProxyRemover, ProxyRemoverModel
    from sparkfair.mitigation.stages.reduction import ExponentiatedGradient, ExponentiatedGradientModel
    from sparkfair.mitigation.stages.remover import DisparateImpactRemover, DisparateImpactRemoverModel
    from sparkfair.mitigation.stages.representation import FairRepresentation, FairRepresentationModel
    from sparkfair.mitigation.stages.resampling import ResampledTraining, Resampling, ResamplingModel
    from sparkfair.mitigation.stages.reweighing import Reweighing, ReweighingModel
    from sparkfair.mitigation.stages.thresholds import GroupThresholds, GroupThresholdsModel


def __dir__() -> list[str]:
    return __all__
