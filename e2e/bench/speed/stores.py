"""The local cluster's claim and bucket. A folder is relative to either, as in a status."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench import BenchError, claim_folder
from cluster import Object

BUCKET = "checkpoints"


@dataclass(frozen=True)
class Volume:
    title = "a volume"

    def spec(self) -> Object:
        return {"pvc": {"claimName": "checkpoints"}}

    def fetch(self, folder: str, _copy: Path, _pattern: str) -> Path:
        return claim_folder() / folder

    def remove(self, folder: str) -> None:
        shutil.rmtree(claim_folder() / folder, ignore_errors=True)


@dataclass(frozen=True)
class Bucket:
    """The pods reach it at `endpoint`. The benchmark itself goes straight to MinIO, and so is never counted."""

    endpoint: str = "http://minio.default.svc:9000"
    title = "S3"

    def spec(self) -> Object:
        return {"s3": {"bucket": BUCKET, "endpoint": self.endpoint, "secretName": "minio"}}

    def fetch(self, folder: str, copy: Path, pattern: str) -> Path:
        rclone("sync", "--ignore-times", "--include", pattern, f"minio:{BUCKET}/{folder}", str(copy))
        return copy

    def remove(self, folder: str) -> None:
        rclone("delete", f"minio:{BUCKET}/{folder}")


Store = Volume | Bucket


def rclone(*args: str) -> None:
    done = subprocess.run(["rclone", *args], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BenchError(f"rclone {' '.join(args)}: {done.stderr.strip()}")
