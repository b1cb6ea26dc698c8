"""mubridge's host toolkit: recordings, training, replay and export."""

from typing import TYPE_CHECKING

from mubridge.lazy import lazy_attributes

if TYPE_CHECKING:
    from mubridge_host.analysis.analyzing import analyze as analyze
    from mubridge_host.controller.flashing import flash as flash
    from mubridge_host.downloading import download as download
    from mubridge_host.evaluation.evaluating import evaluate as evaluate
    from mubridge_host.exports import export as export
    from mubridge_host.importing import import_model as import_model
    from mubridge_host.inspection import inspect as inspect
    from mubridge_host.learning import Learner as Learner
    from mubridge_host.models.csp_lda import CspLda as CspLda
    from mubridge_host.models.csp_svm import CspSvm as CspSvm
    from mubridge_host.models.eegnet import EegNet as EegNet
    from mubridge_host.models.ensemble import Ensemble as Ensemble
    from mubridge_host.models.riemann import Riemann as Riemann
    from mubridge_host.models.shallow import ShallowNet as ShallowNet
    from mubridge_host.population import train_population as train_population
    from mubridge_host.replaying import replay as replay
    from mubridge_host.studies.studying import simulate_cohort as simulate_cohort
    from mubridge_host.studies.studying import study as study
    from mubridge_host.training import train as train
    from mubridge_host.training import tune as tune

__getattr__ = lazy_attributes(
    __name__,
    {
        "CspLda": "models.csp_lda",
        "CspSvm": "models.csp_svm",
        "EegNet": "models.eegnet",
        "Ensemble": "models.ensemble",
        "ShallowNet": "models.shallow",
        "analyze": "analysis.analyzing",
        "download": "downloading",
        "evaluate": "evaluation.evaluating",
        "Learner": "learning",
        "Riemann": "models.riemann",
        "export": "exports",
        "flash": "controller.flashing",
        "import_model": "importing",
        "inspect": "inspection",
        "replay": "replaying",
        "simulate_cohort": "studies.studying",
        "study": "studies.studying",
        "train": "training",
        "train_population": "population",
        "tune": "training",
    },
)
