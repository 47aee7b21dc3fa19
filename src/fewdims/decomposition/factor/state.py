"""What a model file holds of a factor analysis. What older files lack may be None."""

from fewdims.base.state import Data, Floats, Labels, Length, OrNone, State

from .fit_indices import CHI_SQUARE_TEST, FIT_INDICES
from .model import FACTOR_MODEL
from .parallel import OBSERVED_SPECTRUM

STATE = State(
    components_=Floats("k? d"),
    noise_variance_=Floats("d"),
    mean_=Floats("d"),
    loadings_=Floats("d k?"),
    factor_correlations_=Floats("k? k?"),
    explained_variance_ratio_=Floats("k?"),
    communalities_=Floats("d"),
    uniquenesses_=Floats("d"),
    alpha_=OrNone(Floats("k?")),
    omega_=OrNone(Floats("k?")),
    eigenvalues_=OrNone(Floats("*")),
    fit_indices_=OrNone(FIT_INDICES),
    heywood_=Labels("*"),
    constant_=Labels("*"),
    kmo_=OrNone(float),
    column_kmo_=OrNone(Floats("d")),
    bartlett_=OrNone(CHI_SQUARE_TEST),
    chi_square_=OrNone(CHI_SQUARE_TEST),
    loglike_=Data(list),
    n_components_=Length("k?"),
    n_iter_=int,
    dof_=int,
    n_missing_=int,
    n_samples_=OrNone(int),
    model=FACTOR_MODEL,
    spectrum=OrNone(OBSERVED_SPECTRUM),
)
