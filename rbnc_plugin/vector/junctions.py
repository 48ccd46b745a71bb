"""Keeping what touches in touch, and what lies side by side in its order.

A moved edge is a chain of chords, which may pass a moved vertex on either side. So a vertex that
lies on an edge becomes a vertex of that edge too. Where one lies just beside an edge, the edge gets
a vertex abreast of it, if the chord would close or widen the gap by half.
"""

from __future__ import annotations

import numpy as np

from ..base.arrays import Array, as_complex, as_pairs, lengths
from .contacts import Contacts, VertexIndex, usual_length
from .nodes import OUTPUT, Nodes, place
from .route import Route

_TOUCHING = 1e-5  # of the tolerance: a smaller gap is rounding, before the move or after it
_ROUNDS = 6  # a new vertex may itself lie beside a third edge


def join(nodes: Nodes, others: VertexIndex, route: Route) -> tuple[Nodes, Array]:
    """The nodes with each of `others` that lies on an edge, and the (k, 2) beside one."""
    contacts, touching = _contacts(nodes, others, route)
    on = _once(contacts.take(touching))
    rows = _rows(nodes, on, on.places, route)
    joined = nodes.with_added(rows[np.isfinite(rows[:, OUTPUT]).all(axis=1)])
    return joined, as_pairs(np.unique(contacts.places[~touching]))


def keep_apart(nodes: Nodes, close: Array, route: Route) -> Nodes:
    """The bent nodes, with those that keep edges clear of `close` and of new vertices.

    A new vertex counts only where it threatens its own feature. Neighbours in other batches do not
    see it, and should get the same vertices as far as possible.
    """
    for _ in range(_ROUNDS):
        owners, new = nodes.shapes.owners[nodes.shapes.runs], np.flatnonzero(~nodes.traced)
        edge = usual_length(nodes.given, nodes.edges)
        if not edge or not len(close) + len(new):
            break
        index = VertexIndex(np.vstack([close, nodes.given[new]]), edge, distinct=False)
        contacts = _contacts(nodes, index, route)[0]
        whose = np.append(np.full(len(close), -1), owners[new])[contacts.vertices]
        counts = (whose < 0) | (whose == owners[contacts.edges])
        contacts = _once(contacts.take(np.isin(contacts.places, contacts.places[counts])))
        rows = _rows(nodes, contacts, contacts.feet, route)
        rows = rows[_threatened(nodes, contacts, rows[:, OUTPUT], route)]
        if not len(rows):
            break
        nodes = nodes.with_added(rows)
    return nodes


def _contacts(nodes: Nodes, index: VertexIndex, route: Route) -> tuple[Contacts, Array]:
    """The vertices that a chord could reach, and which touch. Edges go by their first vertex."""
    given, source = as_complex(nodes.given), as_complex(nodes.source)
    edges = nodes.edges
    edges = edges[given[edges] != given[edges + 1]]
    starts, ends = given[edges], given[edges + 1]
    sizes = lengths(as_pairs(ends - starts))
    tolerance = route.tolerance * sizes / lengths(as_pairs(source[edges + 1] - source[edges]))
    rounding = np.fmin(_TOUCHING * tolerance, sizes / 16)
    # No edge bends by more than a sixteenth of its length and is still left whole.
    found = index.beside(starts, ends, np.fmin(3 * tolerance, sizes / 16), rounding)
    touching = np.abs(found.places - found.feet) <= rounding[found.edges]
    return Contacts(
        edges[found.edges], found.vertices, found.places, found.feet, found.along
    ), touching


def _once(contacts: Contacts) -> Contacts:
    """Without the repeats of a place on an edge."""
    ordered = contacts.take(
        np.lexsort([contacts.places.imag, contacts.places.real, contacts.edges])
    )
    fresh = (np.diff(ordered.edges, prepend=-1) != 0) | (np.diff(ordered.places, prepend=0) != 0)
    return ordered.take(fresh)


def _rows(nodes: Nodes, contacts: Contacts, positions: Array, route: Route) -> Array:
    """New nodes at the complex `positions` on the contacts' edges."""
    starts, ends = nodes.rows(contacts.edges), nodes.rows(contacts.edges + 1)
    rows = starts + np.clip(contacts.along, 1e-9, 1 - 1e-9)[:, None] * (ends - starts)
    rows[:, :2] = as_pairs(positions)
    return place(rows, route)


def _threatened(nodes: Nodes, contacts: Contacts, feet: Array, route: Route) -> Array:
    """Where the chord misses the moved foot by more than half the moved gap."""
    output = as_complex(nodes.output)
    starts, ends, feet = output[contacts.edges], output[contacts.edges + 1], as_complex(feet)
    vertices = as_complex(route.from_source(route.to_source(as_pairs(contacts.places))))
    across = (ends - starts).conj()
    miss, gap = ((feet - (starts + ends) / 2) * across).imag, ((vertices - feet) * across).imag
    rounding = 8 * np.spacing(np.abs(feet)) * np.abs(across)
    return np.abs(miss) > np.maximum(np.abs(gap) / 2, rounding)
