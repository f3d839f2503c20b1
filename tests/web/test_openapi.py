"""The service does what its OpenAPI document says, whatever is thrown at it."""

import subprocess
import sys
from pathlib import Path

import pytest
from conftest import TOKENS, Service


@pytest.mark.parametrize(
    ("token", "paths"), [("LOGINBOOK_TOKEN", "."), ("LOGINBOOK_RECORD_TOKEN", "/v1/logins")]
)
def test_schemathesis_finds_nothing(
    service: Service, tmp_path: Path, token: str, paths: str
) -> None:
    service.call("/v1/logins", [{"name": f"user {i % 30}", "at": "2024-03-01"} for i in range(50)])
    command = [
        str(Path(sys.executable).with_name("schemathesis")),
        f"--config-file={Path(__file__).with_name('schemathesis.toml')}",
        "run",
        f"{service.url}/openapi.json",
        f"--header=Authorization: Bearer {TOKENS[token]}",
        f"--include-path-regex={paths}",
        "--checks=all",
        "--max-examples=100",
        "--generation-deterministic",
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
