"""Run by `qgis --code`: a pytest inside the desktop, which runs the tests that it is sent."""

import faulthandler
import os
import signal
from multiprocessing.connection import Connection

import pytest
from _pytest.runner import runtestprotocol
from qgis.PyQt.QtCore import QTimer


class Server:
    def __init__(self, connection):
        self.connection = connection

    def pytest_runtestloop(self, session):
        items, config = {item.nodeid: item for item in session.items}, session.config
        while True:
            name, next_name = self.connection.recv()
            reports = runtestprotocol(items[name], log=False, nextitem=items.get(next_name))
            pack = config.hook.pytest_report_to_serializable
            self.connection.send([pack(config=config, report=report) for report in reports])


def serve():
    faulthandler.register(signal.SIGUSR1, os.dup(2))  # to tell where it hangs
    try:
        connection = Connection(int(os.environ["RBNC_DESKTOP_PIPE"]))
        pytest.main(connection.recv(), plugins=[Server(connection)])
    finally:
        os._exit(1)


QTimer.singleShot(0, serve)
