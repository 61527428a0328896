"""Reads what a Pod refers to: Secrets, ConfigMaps, its own fields and its ServiceAccount."""

import base64
import re

from .api import Api, ApiError, Json

TOKEN_SECONDS = 365 * 24 * 3600


class ConfigError(Exception):
    """The container cannot start as its Pod describes it, at least not yet."""


class Sources:
    def __init__(self, api: Api, pod: Json, ip: str) -> None:
        self._api = api
        self._pod = pod
        self._ip = ip
        self._tokens: dict[str | None, str] = {}
        self.server = api.server
        self._namespace = f"namespaces/{pod['metadata']['namespace']}"

    def data(self, kind: str, name: str, optional: bool) -> dict[str, bytes]:
        """The keys of a `secret` or a `configMap`."""
        try:
            found = self._api.call("GET", f"{self._namespace}/{kind.lower()}s/{name}")
        except ApiError as error:
            if error.status != 404:
                raise
            if optional:
                return {}
            raise ConfigError(f'{kind} "{name}" not found') from error
        if kind == "secret":
            return _decoded(found.get("data", {}))
        text = {key: value.encode() for key, value in found.get("data", {}).items()}
        return text | _decoded(found.get("binaryData", {}))

    def field(self, path: str) -> str:
        if path in ("status.podIP", "status.podIPs"):
            return self._ip
        if path in ("status.hostIP", "status.hostIPs"):
            return "127.0.0.1"
        if entry := re.fullmatch(r"metadata\.(labels|annotations)\['(.+)'\]", path):
            return str(self._pod["metadata"].get(entry[1], {}).get(entry[2], ""))
        section, _, name = path.partition(".")
        return str(self._pod[section].get(name, ""))

    def token(self, audience: str | None = None) -> str:
        if audience not in self._tokens:
            path = f"{self._namespace}/serviceaccounts/{self._pod['spec']['serviceAccountName']}/token"
            spec = {"expirationSeconds": TOKEN_SECONDS, "audiences": [audience] if audience else []}
            self._tokens[audience] = self._api.call("POST", path, {"spec": spec})["status"]["token"]
        return self._tokens[audience]

    def authority(self) -> bytes:
        return self._api.ca.read_bytes()

    def kubeconfig(self) -> Json:
        cluster = {"server": self._api.server, "certificate-authority": str(self._api.ca)}
        context = {"cluster": "pod", "user": "pod", "namespace": self.field("metadata.namespace")}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "pod",
            "contexts": [{"name": "pod", "context": context}],
            "clusters": [{"name": "pod", "cluster": cluster}],
            "users": [{"name": "pod", "user": {"token": self.token()}}],
        }


def _decoded(data: dict[str, str]) -> dict[str, bytes]:
    return {key: base64.b64decode(value) for key, value in data.items()}
