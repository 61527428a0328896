"""Watches every Pod and keeps a worker for each."""

import logging
import random
import time
from pathlib import Path

from .api import Api, ApiError, Json
from .pod import PodWorker
from .runtime import Runtimes

SHUTDOWN_GRACE = 10.0


class Node:
    def __init__(self, api: Api, root: Path, runtimes: Runtimes) -> None:
        self._api = api
        self._root = root
        self._runtimes = runtimes
        self._workers: dict[str, PodWorker] = {}

    def run(self, ready_file: Path) -> None:
        # A runner that was killed could not remove these, and their pids may be reused.
        for stale in self._root.glob("*/*/pid"):
            stale.unlink()
        while True:
            try:
                version = self._list()
                ready_file.touch()
                self._watch(version)
            except ApiError as error:
                logging.warning("%s", error)
                time.sleep(0.5)

    def shut_down(self) -> None:
        for worker in self._workers.values():
            worker.abandon(SHUTDOWN_GRACE)
        for worker in self._workers.values():
            worker.join()

    def _list(self) -> str:
        pods = self._api.call("GET", "pods")
        for uid in self._workers.keys() - {pod["metadata"]["uid"] for pod in pods["items"]}:
            self._forget(uid)
        for pod in pods["items"]:
            self._observe(pod)
        return str(pods["metadata"]["resourceVersion"])

    def _watch(self, version: str) -> None:
        for event in self._api.watch("pods", version):
            if event["type"] == "ERROR":
                return
            if event["type"] == "DELETED":
                self._forget(event["object"]["metadata"]["uid"])
            else:
                self._observe(event["object"])

    def _observe(self, pod: Json) -> None:
        meta = pod["metadata"]
        worker = self._workers.get(meta["uid"])
        if worker is None:
            ip = pod["status"].get("podIP") or self._free_ip()
            worker = PodWorker(self._api, pod, ip, self._root, self._runtimes)
        if "deletionTimestamp" in meta:
            worker.end(meta.get("deletionGracePeriodSeconds", 0))
        if meta["uid"] not in self._workers:
            worker.start()
            self._workers[meta["uid"]] = worker

    def _forget(self, uid: str) -> None:
        if worker := self._workers.pop(uid, None):
            worker.end(0)

    def _free_ip(self) -> str:
        """An address of its own lets every Pod listen on the same port."""
        taken = {worker.ip for worker in self._workers.values()}
        while True:
            ip = "127." + ".".join(str(random.randint(1, 254)) for _ in range(3))
            if ip not in taken:
                return ip
