"""The scripts read .env as Compose does. Compose itself is the judge, where there is one."""

import os
import shutil
import subprocess

import pytest
import yaml

from tests.support.stack import CHECKOUT

# What Compose 1.29 and later versions agree on.
LINES = {
    "PLAIN=a b": "a b",
    "COMMENTED=10.0.0.5    # this host's; a public address is refused": "10.0.0.5",
    "HASH=a#b": "a#b",
    "export EXPORTED=1": "1",
    "  SPACED = x  ": "x",
    "EMPTY=": "",
    'DOUBLE="a # b" # comment': "a # b",
    "SINGLE='a \"b\" # c' # comment": 'a "b" # c',
    r'ESCAPED="a\tb \"c\" d\\e"': 'a\tb "c" d\\e',
    r"WINDOWS=C:\new\table": r"C:\new\table",
    'LONG="one\ntwo"': "one\ntwo",
    "FILLED=${PLAIN}/c": "a b/c",
    "DEFAULTED=${NOT_SET:-d}": "d",
    "CODE=`id` && x; * > y": "`id` && x; * > y",
    'JSON={"a": [1]}': '{"a": [1]}',
    "TWICE=1\nTWICE=2": "2",
    "CRLF=x\r": "x",
}
# Compose 1.29 differs on these, and the scripts follow the later versions.
NEWER_LINES = {
    "LITERAL='${PLAIN} $x'": "${PLAIN} $x",
    "BARE=$PLAIN.": "a b.",
    "DOLLAR=5$$": "5$",
    "NESTED=${NOT_SET:-${PLAIN}}": "a b",
    "OTHER=${PLAIN:+set}${EMPTY:+no}${EMPTY-no}": "set",
    "COLON: x": "x",
}


def name_of(line):
    return line.removeprefix("export").replace(":", "=").partition("=")[0].strip()


def read_by_the_scripts(folder, **environment):
    shutil.copytree(CHECKOUT / "scripts", folder / "scripts", dirs_exist_ok=True)
    command = ["bash", "-euc", ". scripts/lib/settings.sh; env -0"]
    printed = subprocess.check_output(command, cwd=folder, env={"PATH": os.environ["PATH"], **environment})
    return dict(entry.partition("=")[::2] for entry in printed.decode().split("\0"))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / ".env").write_text("\n".join(LINES | NEWER_LINES))
    return tmp_path


def test_each_form_of_line(folder):
    expected = {name_of(line): value for line, value in (LINES | NEWER_LINES).items()}
    read = read_by_the_scripts(folder)
    assert {name: read.get(name) for name in expected} == expected


def test_compose_reads_the_same(folder, compose_program):
    is_old = subprocess.check_output([*compose_program, "version", "--short"]).startswith(b"1.")
    lines = LINES if is_old else LINES | NEWER_LINES
    (folder / ".env").write_text("\n".join(lines))
    (folder / "docker-compose.yaml").write_text("services: {a: {image: a, env_file: .env}}")
    config = yaml.safe_load(subprocess.check_output([*compose_program, "config"], cwd=folder))
    given = {name: value.replace("$$", "$") for name, value in config["services"]["a"]["environment"].items()}
    assert given == {name_of(line): value for line, value in lines.items()}


def test_the_private_file_wins_and_the_environment_over_both(tmp_path):
    (tmp_path / ".env").write_text("\ufeffA=env\nB=env\nC=env\n")
    (tmp_path / ".private.env").write_text("B=private\nC=private\n")
    read = read_by_the_scripts(tmp_path, C="given")
    assert [read[name] for name in "ABC"] == ["env", "private", "given"]


def test_a_quote_that_is_never_closed_is_refused(tmp_path, capfd):
    (tmp_path / ".env").write_text("A='x\nPORT=1\n")
    with pytest.raises(subprocess.CalledProcessError):
        read_by_the_scripts(tmp_path)
    assert "the value of A is never closed" in capfd.readouterr().err
