"""Undo and redo, and the dropping of stale work."""

import threading

from hypothesis import given
from hypothesis import strategies as st
from qgis.PyQt.QtCore import QCoreApplication
from rbnc.rbnc_plugin.panel.background import Background
from rbnc.rbnc_plugin.panel.session import Session, State


@given(st.lists(st.sampled_from(["change", "undo", "redo"])))
def test_history_is_a_line_of_states_that_a_change_cuts_short(steps):
    line, at = [State(None)], 0
    session = Session(line[0])
    for step in steps:
        if step == "change":
            line[at + 1 :], at = [State(None)], at + 1
            session.change("Change", line[at])
        else:
            at = max(at - 1, 0) if step == "undo" else min(at + 1, len(line) - 1)
            getattr(session, step)()
        assert session.state is line[at]
        assert (bool(session.undo_title), bool(session.redo_title)) == (at > 0, at < len(line) - 1)


def test_only_the_latest_work_is_delivered_and_on_the_main_thread(processing):
    background, delivered = Background(), []
    started, released = threading.Event(), threading.Event()

    def slow(feedback):
        started.set()
        released.wait()
        return "stale"

    def deliver(result):
        delivered.append((result, threading.current_thread()))

    background.start(slow, deliver)
    started.wait()
    background.start(lambda feedback: threading.current_thread(), deliver)
    released.set()
    while background.busy:
        QCoreApplication.processEvents()
    background.close()
    ((worker, receiver),) = delivered
    assert worker is not receiver and receiver is threading.main_thread()
