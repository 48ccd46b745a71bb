"""The steps of each method that `Settings.method` can name.

scikit-learn trains the two networks of the UAV correction paper; the engine evaluates them.
"""

from __future__ import annotations

import warnings

import numpy as np

from ..base.arrays import squared_distances
from ..base.feedback import Feedback
from ..engine.geometric.choice import Choice
from ..engine.geometric.planes import Plane
from ..engine.methods.automatic import AUTOMATIC
from ..engine.methods.direct import learn_directly
from ..engine.methods.method import Learned, Method, always
from ..engine.methods.published import NNCC, RBNC
from ..engine.methods.rubber_sheet import holding_still, is_rubber_sheet
from ..engine.methods.spline import MAX_POINTS, SPLINE
from ..engine.networks.radial import Kernel, RadialNetwork
from ..engine.networks.tanh import TanhNetworks
from ..engine.sample import Sample
from ..engine.scaling import Scaling
from ..engine.settings import Settings
from ..runtime.optional import require
from .points import ControlPoints


def learn_bp(choice: Choice, settings: Settings, feedback: Feedback) -> Learned:
    """One hidden layer, trained on back-propagated gradients of the squared error."""
    require("sklearn", "The back-propagation network")
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    neurons = settings.neurons or 10

    def train(sample: Sample) -> TanhNetworks:
        inputs, outputs = Scaling.box(sample.source), Scaling.box(sample.target)
        network = MLPRegressor(
            hidden_layer_sizes=(neurons,),
            activation="tanh",
            solver="lbfgs",  # plain gradient descent is still far off after a million steps
            alpha=0,
            tol=1e-9,
            max_iter=2000,
            random_state=settings.seed,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            # L-BFGS stops when the loss changes by 2e-9, so it gets a larger loss to work on.
            network.fit(inputs.apply(sample.source), outputs.apply(sample.target) * 10)
        layers = [np.vstack(layer).T.ravel() for layer in zip(network.coefs_, network.intercepts_)]
        weights = np.append(layers[0], layers[1] / 10)
        return TanhNetworks(inputs, outputs, weights[None], "mean")

    label = f"back-propagation network of {neurons} neurons"
    return learn_directly(choice, settings, feedback, label, train)


def learn_rbf(choice: Choice, settings: Settings, feedback: Feedback) -> Learned:
    """Gaussians on k-means centres, with output weights by least squares."""
    require("sklearn", "The RBF network with k-means centres")
    from sklearn.cluster import KMeans

    neurons = settings.neurons or int(np.clip(len(choice.fit.sample) // 3, 2, 60))

    def train(sample: Sample) -> RadialNetwork:
        scaling, middle = Scaling.round(sample.source), sample.target.mean(axis=0)
        unit = scaling.apply(sample.source)
        clusters = KMeans(min(neurons, len(unit)), n_init=3, random_state=settings.seed).fit(unit)
        centres = clusters.cluster_centers_
        # Narrow Gaussians cannot add up to a plane, which is most of the mapping. So the width is
        # the greatest distance between centres over two, and not the customary one over √(2h).
        kernel = Kernel(
            "Gaussian", float(np.sqrt(squared_distances(centres, centres).max()) / 2 or 1)
        )
        design = np.column_stack([kernel(squared_distances(unit, centres)), np.ones(len(unit))])
        root = 1 / sample.deviations(choice.geometry)[:, None]
        solution = np.linalg.lstsq(design * root, (sample.target - middle) * root, rcond=1e-7)[0]
        trend = np.vstack([solution[-1] + middle, np.zeros((5, 2))])
        return RadialNetwork(scaling, centres, (kernel,), solution[None, :-1], trend)

    label = f"RBF network of {neurons} k-means centres"
    return learn_directly(choice, settings, feedback, label, train)


BACK_PROPAGATION = Method(correct=always(learn_bp), has_neurons=True)
K_MEANS_RBF = Method(correct=always(learn_rbf), has_neurons=True)


STEPS: dict[str, Method] = {
    "auto": AUTOMATIC,
    "geometric": Method(),
    "rbnc": RBNC,
    "nncc": NNCC,
    "bp": BACK_PROPAGATION,
    "rbf": K_MEANS_RBF,
    "tps": SPLINE,
}


def steps_for(points: ControlPoints, plane: Plane, settings: Settings) -> Method:
    """The steps of the chosen method, or of a rubber sheet if the points make one.

    Beside points that are pinned in place, each one that moves would pass for a blunder. So by
    default a rubber sheet is a spline through them all.
    """
    method, by_default = STEPS[settings.method], settings.method == "auto"
    if not (by_default or settings.exact) or not is_rubber_sheet(points.source, points.target):
        return method
    spline = settings.method == "auto" and len(points) <= MAX_POINTS
    return holding_still(SPLINE if spline else method, plane)
