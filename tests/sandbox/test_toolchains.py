"""Toolchains in the user's home are found, and their credentials are left out."""

import tomllib
from pathlib import Path

from repositories import fill

from tachava.sandbox import toolchains


def test_of_nvm_only_the_programs_and_their_libraries_are_readable(tmp_path, monkeypatch):
    node = tmp_path / ".nvm/versions/node/v22.0.0"
    fill(node, {"bin/node": "", "lib/node_modules/npm/cli.js": "", "etc/npmrc": "token"})
    (node / "bin/npm").symlink_to("../lib/node_modules/npm/cli.js")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{node}/bin:{tmp_path}")
    assert toolchains.program_folders([]) == [f"{node}/bin", f"{node}/lib"]


def test_cargo_keeps_its_sources_and_loses_its_tokens():
    settings = """
        registry.token = "secret"
        env.KEY = "secret"
        build = { target-dir = "/elsewhere", rustflags = ["-Dwarnings"] }
        registries.own = { index = "sparse+https://example.com/", token = "secret" }
        registries.other.index = "https://user:secret@example.com/"
        source.crates-io.replace-with = "own"
    """
    fill(".", {"config.toml": settings})
    assert tomllib.loads(toolchains.cargo_config(Path.cwd())) == {
        "build": {"rustflags": ["-Dwarnings"]},
        "registries": {"own": {"index": "sparse+https://example.com/"}},
        "source": {"crates-io": {"replace-with": "own"}},
    }


def test_go_is_led_to_the_modules_that_its_settings_name(tmp_path, monkeypatch):
    settings = f"GOMODCACHE={tmp_path}/modules\nGOPROXY=https://user:secret@example.com\n"
    fill(".", {"env": settings, "modules/a": ""})
    monkeypatch.setenv("GOENV", "env")
    monkeypatch.setenv("GOPATH", str(tmp_path / "go"))
    monkeypatch.delenv("GOMODCACHE", raising=False)
    found = toolchains.go()
    assert found.readable == [tmp_path / "modules"] and "secret" not in str(found.variables)
