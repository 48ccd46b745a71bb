"""The default correction: members weighted by validation, restrained so that it does not fold."""

from __future__ import annotations

from dataclasses import replace
from itertools import product

import numpy as np

from ...base.arrays import Array, lengths
from ...base.bounds import Bounds, bounds_of
from ...base.feedback import Feedback
from ...base.units import rounded
from ..geometric.choice import Choice, GeometricFit
from ..networks.restraint import Ensemble, Hull
from ..settings import Settings
from ..transform import Correction, Transform
from .members import MEMBERS
from .method import Learned

REACHES = 1.5, 0.6, 0.25, 0.1
LEAST_GAIN = 0.01  # over the geometric fit, at points left out, for the networks to be kept
LEAST_WEIGHT = 0.02  # a member with less is not worth its time


def ensemble_if_it_gains(
    geometric: GeometricFit, settings: Settings, feedback: Feedback, gain: float = LEAST_GAIN
) -> Learned:
    base, plain = geometric.base, geometric.plain
    learned = learn_ensemble(base, settings, feedback)
    before, after = base.fit.mean_miss(plain.held_out), base.fit.mean_miss(learned.held_out)
    if not after < before * (1 - gain):
        note = (
            f"But networks do {'little' if after < before else 'no'} better at points left out, so "
        )
        note += "there is no correction."
        return Learned.uncorrected(geometric.alone, note)
    if base is not plain:  # it has a lens
        return replace(learned, plain=plain, notes=(base.note, *learned.notes))
    return learned


def learn_ensemble(choice: Choice, settings: Settings, feedback: Feedback) -> Learned:
    base = choice.fit
    residuals, count = base.residuals(), len(MEMBERS)
    feedback.step(0)
    members = [
        learn(residuals, settings, feedback.part(place / count, (place + 1) / count))
        for place, learn in enumerate(MEMBERS)
    ]
    landed = np.array([base.held_out(member.held_out) for member in members])
    weights, own_weights = weigh_members(np.array([base.misses(one) for one in landed]))
    held_out = np.einsum("nm,mnk->nk", own_weights, landed)

    kept = [0, *(np.flatnonzero(weights[1:] >= LEAST_WEIGHT) + 1)]
    weights = weights[kept] / weights[kept].sum()
    networks = tuple(members[place].network for place in kept)
    ensemble = Ensemble(networks, weights, Hull.around(residuals.source), REACHES[0])
    plain = Transform.over(residuals.source, base.geometry)
    errors = np.array([np.nanmean(lengths(base.misses(one))) for one in landed])
    ranking = ", ".join(
        f"{rounded(error / errors.min())} for the {member.label}"
        for member, error in zip(members, errors)
    )
    return Learned(
        _unfolded(plain, ensemble, bounds_of(residuals.source)),
        held_out,
        choice,
        tuple((members[place].label, float(weight)) for place, weight in zip(kept, weights)),
        (f"At points left out, the error against the best member's is {ranking}.",),
        members[0].field,
    )


def weigh_members(misses: Array, handicap: float = 0) -> tuple[Array, Array]:
    """The members' weights from their (members, n, 2) validation errors, and each point's own.

    Every blend on a grid has the likelihood (mean error)⁻ⁿ, and the weights are the mean under it:
    near even when points are few, sharp when they are many. n is (Σe)² / Σe², which is small where
    a few hard points make the mean. A point's own weights come from the other points' errors,
    so the accuracy is not scored on what chose the weights. A blend's log likelihood falls by the
    `handicap` times the share that it takes from the first member.
    """
    steps = [step for step in product(range(9), repeat=len(misses)) if sum(step) == 8]
    blends = np.array(steps) / 8
    errors = np.nan_to_num(lengths(np.tensordot(blends, misses, 1)))
    totals = errors.sum(axis=1, keepdims=True)
    best = errors[totals.argmin()]
    count = best.sum() ** 2 / (best @ best + 1e-300)
    logs = -count * np.log(np.hstack([totals, totals - errors]) + 1e-300)
    logs += handicap * blends[:, :1]
    likelihoods = np.exp(logs - logs.max(axis=0))
    weights = (likelihoods / likelihoods.sum(axis=0)).T @ blends
    return weights[0], weights[1:]


def _unfolded(plain: Transform, ensemble: Ensemble, bounds: Bounds) -> Transform:
    """The ensemble at the longest reach that does not fold outside the hull, if any does not."""
    around = bounds.padded(1)
    for reach in REACHES:
        shifted = plain.preceded_by(Correction(replace(ensemble, reach=reach)))
        folds = shifted.folds(around, 32)
        if not ((ensemble.hull.radii(folds) > 1) & plain.upright(folds)).any():
            return shifted
    return plain.preceded_by(Correction(ensemble))
