"""Follows a container's httpGet or tcpSocket readiness probe."""

import http.client
import socket
import time
from contextlib import closing

from .api import Json


class Readiness:
    def __init__(self, container: Json, ip: str) -> None:
        self._probe: Json = container.get("readinessProbe", {})
        self._ports = {port.get("name"): port["containerPort"] for port in container.get("ports", [])}
        self._ip = ip
        self._ready = False
        self._failures = 0
        self._due = 0.0

    def poll(self) -> bool:
        """Probes on every call while unready, so that tests wait no longer than they must."""
        if not {"httpGet", "tcpSocket"} & self._probe.keys():
            return True
        if not self._ready or time.monotonic() >= self._due:
            self._due = time.monotonic() + self._probe["periodSeconds"]
            if self._passes():
                self._ready, self._failures = True, 0
            else:
                self._failures += 1
                self._ready &= self._failures < self._probe["failureThreshold"]
        return self._ready

    def _passes(self) -> bool:
        get = self._probe.get("httpGet") or self._probe["tcpSocket"]
        port = self._ports.get(get["port"], get["port"])
        if not isinstance(port, int):
            return False
        try:
            if "tcpSocket" in self._probe:
                socket.create_connection((self._ip, port), self._probe["timeoutSeconds"]).close()
                return True
            with closing(http.client.HTTPConnection(self._ip, port, self._probe["timeoutSeconds"])) as link:
                link.request("GET", get["path"])
                return 200 <= link.getresponse().status < 400
        except (OSError, http.client.HTTPException):
            return False
