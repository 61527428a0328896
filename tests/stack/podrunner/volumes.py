"""Lays a Pod's mounts out under a folder that stands for its root."""

import re
import threading
from pathlib import Path

from .api import Json
from .sources import ConfigError, Sources

# Admission adds this mount unless the Pod or its ServiceAccount declines a token.
TOKEN_MOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


class Volumes:
    def __init__(self, spec: Json, sources: Sources, root: Path) -> None:
        self._sources = sources
        self.root = root
        self._volumes = {volume["name"]: volume for volume in spec.get("volumes", [])}
        containers = spec.get("initContainers", []) + spec["containers"]
        self._mounts = {m["mountPath"].rstrip("/"): m for c in containers for m in c.get("volumeMounts", [])}
        self._lock = threading.Lock()
        self._written: dict[Path, bytes] = {}
        self.wants_token = self._mounts.pop(TOKEN_MOUNT, None) is not None

    def sync(self) -> None:
        """Brings the files up to date, replacing each atomically."""
        with self._lock:
            self._sync()

    def folder(self, mount_path: str) -> Path:
        return self.root / mount_path.lstrip("/")

    def token_folder(self) -> Path:
        """What a kubelet mounts for the Pod's ServiceAccount."""
        folder = self.folder(TOKEN_MOUNT)
        write_atomically(folder / "token", self._sources.token().encode())
        write_atomically(folder / "ca.crt", self._sources.authority())
        write_atomically(folder / "namespace", self._sources.field("metadata.namespace").encode())
        return folder

    def _sync(self) -> None:
        wanted: dict[Path, bytes] = {}
        for path, mount in self._mounts.items():
            if "subPath" in mount or "subPathExpr" in mount:
                raise ConfigError("the pod runner does not support subPath")
            folder = self.folder(path)
            folder.mkdir(parents=True, exist_ok=True)
            wanted |= {folder / name: data for name, data in self._files(self._volumes[mount["name"]]).items()}
        for file in self._written.keys() - wanted.keys():
            file.unlink(missing_ok=True)
        for file, data in wanted.items():
            if self._written.get(file) != data:
                write_atomically(file, data)
        self._written = wanted

    def rewrite(self, text: str) -> str:
        """Points each path under a mount at where its files really are."""
        if not self._mounts:
            return text
        mounts = "|".join(map(re.escape, self._mounts))
        return re.sub(rf"(?<![\w./-])(?:{mounts})(?![\w.-])", lambda path: f"{self.root}{path[0]}", text)

    def _files(self, volume: Json) -> dict[str, bytes]:
        if "emptyDir" in volume:
            return {}
        if "projected" in volume:
            parts = volume["projected"].get("sources", [])
            return {name: data for part in parts for name, data in self._files(part).items()}
        if token := volume.get("serviceAccountToken"):
            return {token["path"]: self._sources.token(token.get("audience")).encode()}
        if "downwardAPI" in volume:
            items = volume["downwardAPI"].get("items", [])
            return {item["path"]: self._sources.field(item["fieldRef"]["fieldPath"]).encode() for item in items}
        for kind in ("secret", "configMap"):
            if kind in volume:
                return self._keys(kind, volume[kind])
        raise ConfigError(f"the pod runner does not support the volume {volume}")

    def _keys(self, kind: str, source: Json) -> dict[str, bytes]:
        name = source.get("secretName") or source["name"]
        optional = source.get("optional", False)
        data = self._sources.data(kind, name, optional)
        if not source.get("items"):
            return data
        missing = [item["key"] for item in source["items"] if item["key"] not in data]
        if missing and not optional:
            raise ConfigError(f'{kind} "{name}" has no key "{missing[0]}"')
        return {item["path"]: data[item["key"]] for item in source["items"] if item["key"] in data}


def write_atomically(file: Path, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f"..{file.name}.new")
    draft.write_bytes(data)
    draft.replace(file)
