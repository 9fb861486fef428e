"""No secret reaches a model unless the user opens its file. Every secret here is made up."""

import itertools
import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from repositories import (
    CALC,
    PYTEST,
    RIGHT,
    TESTS,
    UNITTEST,
    edit,
    fill,
    git,
    needs_sandbox,
    patch,
    repository,
    write,
)

from tachava import InputError
from tachava.jobs.code.redaction import MASK, covered, masked, passwords_in
from tachava.jobs.code.secret_files import is_named, is_secret_content, is_secret_name, spans_in

ONE = {"strategy": "single"}
BODY = "\n".join(f"MADEUP{n}" + "bm90IGEga2V5" * 4 for n in range(3))
# Put together here, so that no scanner takes this file for a leak.
KEY = "-----BEGIN RSA {0}-----\n{1}\n-----END RSA {0}-----\n".format("PRIVATE" + " KEY", BODY)
TOKEN = "ghp" + "_MADEUP" + "a1" * 15
SECRETS = {
    ".env": "export API_KEY='MADEUP-env-12345'\nNICK=MADEUP_nick\nAPP=calc.py\nDEBUG=False\n",
    "credentials.json": json.dumps({"user": "MADEUP@example.com", "password": 'MADEUP"json\\1'}),
    "deploy/id_rsa": "MADEUP-id\n",
    "deploy/server": KEY,
    ".netrc": "machine example.com login al password MADEUP-netrc\n",
    "config/local.txt": "LINKED=MADEUP-linked\n",
}


def with_secrets(files=(), code=""):
    Path("repo").mkdir()
    Path("repo/.env.production").symlink_to("config/local.txt")
    Path("repo/settings.txt").symlink_to(".env")
    return {"calc.py": f"{code}\n{CALC}", "test_calc.py": TESTS, **SECRETS, **dict(files)}


def leaks(output):
    lines = (line for call in output["model"].calls for line in call.text.splitlines())
    return [line for line in lines if "MADEUP" in line]


@needs_sandbox
def test_the_first_prompt_a_search_and_the_output_hold_no_secret(solve):
    code = f"""import json, os
for name in {[*SECRETS, "settings.txt", "local/.env", "app.yaml"]}:
    text = open(name).read()
    print(name, text, repr(text), text.encode(), *text.split("="))
print(json.load(open("credentials.json")), os.environ["DB_PASSWORD"], "False")
"""
    files = {".gitignore": "local/\n", "local/.env": "PIN=MADEUP-lent\n"}
    files["app.yaml"] = "host: db\npassword: MADEUP-yaml-1\n"
    repo = repository(with_secrets(files, code))
    looks = patch("search(text='made')", "search(text='=')", "read(path='app.yaml')")
    test = f"DB_PASSWORD=MADEUP-variable {UNITTEST}"
    output = solve(repo, looks, RIGHT, test=test, settings=ONE)
    assert (output["status"], leaks(output)) == ("succeeded", [])
    first, second = output["model"].calls
    assert all(text in first.last for text in ("-1 != 5", "--- calc.py", "…] False"))
    assert "host: db\npassword: [… secret left out …]" in second.last


@needs_sandbox
def test_a_secret_is_masked_in_a_test_s_name_its_abbreviation_and_a_lost_candidate(solve):
    long = "MADEUP" + "0123456789" * 9 + "MADEUP"
    test = """import pytest
from calc import add
VALUE = open(".env").read().partition("=")[2].strip()

@pytest.mark.parametrize("value", [VALUE])
def test_add(value):
    assert add(2, 3) == 5 or value == "other"
"""
    repo = repository({"calc.py": CALC, "test_calc.py": test, ".env": f"TOKEN={long}\n"})
    prints = patch(edit("a - b", "print(open('.env').read())"))
    output = solve(repo, prints, RIGHT, test=PYTEST, settings={"workers": 1})
    assert (output["status"], leaks(output)) == ("succeeded", [])
    assert "This was tried" in output["model"].calls[1].last
    assert "MADEUP" not in git(repo, "log", output["result"]["branch"])


def test_a_secret_file_cannot_be_read_edited_replaced_or_made(workspace):
    own = workspace(with_secrets())
    for path in [*SECRETS, "./.env", ".env.local"]:
        for action in (f"read(path={path!r})", edit("A", "B", path), write(path, "x")):
            assert "unless the user gives --protect" in own.refusal(action)
    for link in ("settings.txt", ".env.production"):
        assert "is a link" in own.refusal(f"read(path={link!r})")


def test_a_secret_in_ordinary_source_is_masked_and_the_rest_can_be_edited(workspace):
    text = f'KEY = """{KEY}"""\nTOKEN = "{TOKEN}"\nDEFAULT = "MADEUP-env-12345"\nlimit = 1  # env\n'
    own = workspace(with_secrets({"secrets.py": text, ".env.example": "API_KEY=yours\n"}))
    shown = own.look("read(path='secrets.py')", "read(path='.env.example')")
    assert "MADEUP" not in shown and "limit = 1" in shown and "API_KEY=yours" in shown
    assert f"secrets.py:{text.count(chr(10))}:limit = 1" in own.look("search(text='limit')")
    change = edit("limit = 1", "limit = 2", "secrets.py")
    assert own.bytes_after(change) == text.replace("limit = 1", "limit = 2").encode()
    assert "MADEUP" not in own.patch(change).diff
    assert "use edit" in own.refusal(write("secrets.py", "limit = 2\n"))
    assert "not shown" in own.refusal(edit("[… secret left out …]", "x", "secrets.py"))
    right, wrong = (own.refusal(edit(old, "x", "secrets.py")) for old in ("ghp_M", "ghp_X"))
    assert right.replace("ghp_M", "ghp_X") == wrong
    assert "would change a secret" in own.refusal(edit("env", "x", "secrets.py"), "secrets.py")


def test_a_mention_in_the_task_sends_no_secret_value(workspace):
    files = with_secrets({"app.yaml": "password: MADEUP-yaml-1\n"})
    own = workspace(
        files, f"Keep app.yaml, .env.production and {' and '.join(SECRETS)} out of this."
    )
    shown = own.workspace.overview(None, None, " ".join(files), "It is MADEUP_nick", 100_000).text
    shown += own.look("search(text='=')", "read(path='config/local.txt')")
    assert "MADEUP" not in shown and own.look("search(text='madeup')").endswith("none")
    assert f"export API_KEY={MASK}\nNICK={MASK}\nAPP={MASK}\nDEBUG=False" in shown
    assert "`.env`" in own.workspace.survey["notes"][-1]
    for path in ("deploy/id_rsa", "deploy/server", ".netrc"):
        assert "is for secrets" in own.refusal(f"read(path={path!r})")


def test_a_mentioned_secret_file_is_edited_around_its_values(workspace):
    text = "PORT=80\r\nPIN=4711\r\nHOST=MADEUP.test\r\n"
    own = workspace({"api/.env": text}, "Mend the port in api/.env")
    for old, new, real in [
        ("PORT=80", "PORT=8080\nNEW=abc", "PORT=80"),
        (f"HOST={MASK}", "HOST=db.test", "HOST=MADEUP.test"),
    ]:
        wanted = text.replace(real, new.replace("\n", "\r\n")).encode()
        assert own.bytes_after(change := edit(old, new, "api/.env")) == wanted
        assert not any(secret in own.patch(change).diff for secret in ("4711", "MADEUP"))
    assert "would change a secret" in own.refusal(edit("PIN=", "SIZE=", "api/.env"))
    assert "not shown" in own.refusal(edit(f"PIN={MASK}", f"CODE={MASK}", "api/.env"))
    assert "use edit" in own.refusal(write("api/.env", "PORT=8080\n"))


def test_a_mention_lets_a_secret_file_be_made_unless_the_checkout_has_one(workspace):
    own = workspace({".gitignore": ".env\n"}, "Add .env.test, and keep .env out of this")
    Path("repo/.env").write_text("PIN=MADEUP\n")
    assert own.bytes_after(write(".env.test", "A=b\n")) == b"A=b\n"
    assert "is for secrets" in own.refusal(write(".env", "A=b\n"))


def test_an_exception_to_protect_opens_that_file_alone(workspace):
    own = workspace(with_secrets(), protect=["!credentials.json", "!deploy/id_rsa", "!.env*"])
    found = own.look("search(text='madeup')").splitlines()[1:]
    assert [line.partition(":")[0] for line in found] == ["credentials.json", "deploy/id_rsa"]
    assert b'"login"' in own.bytes_after(edit('"user"', '"login"', "credentials.json"))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("PORT=80 # was x\nA=\nDB_PASS=true\n# B=x\n", "PORT=80 •\nA=\nDB_PASS=•\n•\n"),
        ('A="x\nB=1\ny"\nDEBUG="true"\nC=x\\\nD=1', 'A=•\n•\n•\nDEBUG="true"\nC=•\n•'),
        ("A='x\nB=1", "A=•\n•"),
        ("c2VjcmV0=\nsecret==\nal:x\n//h/:_authToken=x", "•\n•\n•\n•"),
        ("A=-----BEGIN X-----\nabc=\n-----END X-----\nB=1", "A=•\n•\n•\nB=1"),
        (
            "db:\n  port: 5432\n  a: |\n    x: 1\n  b:\n    - x",
            "db:\n  port: 5432\n  a: •\n•\n  b:\n    •",
        ),
        ('[db]\na = """\nx = 1\n"""\nACCOUNT = 12', "[db]\na = •\n•\n•\nACCOUNT = •"),
        (
            '{"db": {"port": 1234, "a": ["x"]}, "k9x7q2": 5}',
            '{"db": {"port": 1234, "a": [•]}, •: •}',
        ),
    ],
)
def test_only_names_and_harmless_values_of_a_secret_file_are_shown(text, shown):
    assert covered(text, spans_in(text)).replace(MASK, "•") == shown


@given(st.text("aB=: \n\"'#{}[]\\-,", max_size=25), st.text("aB=: \n\"'#{}[]\\-,", max_size=25))
def test_whatever_surrounds_a_secret_value_it_is_masked(before, after):
    text = f"{before}x7k9q2{after}"
    assert not {*"79"} & {*covered(text, spans_in(text))}


PASSWORDS = {
    "Dockerfile": "ENV API_TOKEN=§\nENV DB_PASSWORD §\nARG A=1 NPM_TOKEN=§ B=2",
    "deploy.sh": 'export API_KEY="§"\nlogin --password §\ncurl -u al:§ h\nx=${DB_PASS:-§}',
    "Makefile": "TOKEN ?= §",
    "app.json": '{"D": "Server=h;Password=§;", "Authorization": "Bearer §"}',
    "compose.yml": "e:\n- DB_PASSWORD=§\nrun: API_TOKEN=§ make\nurl: redis://:§@h",
    "pod.yaml": "- name: DB_PASSWORD\n  value: §",
    "web.config": '<add key="ApiKey" value="§"/>\n<password>§</password>',
    "db.cs": 'Open("Server=h;Pwd=§");\nOpen("jdbc:x://h?user=a&password=§");',
    "api.py": 'URL = "https://al:§@h"\nH = {"Authorization": "Basic §"}\nAPI_KEY = "§"',
}


def test_passwords_in_ordinary_files_are_masked_there_and_in_the_output(workspace):
    numbers = itertools.count(100)
    files = {
        path: re.sub("§", lambda _: f"MADEUP{next(numbers)}x", text)
        for path, text in PASSWORDS.items()
    }
    own = workspace(files)
    for path, text in files.items():
        shown = own.workspace.text(None, path)
        assert "MADEUP" not in shown and shown.startswith(text.partition("MADEUP")[0])
    output = " ".join(f"MADEUP{number}x" for number in range(100, next(numbers)))
    assert "MADEUP" not in own.workspace.overview(None, "db.cs", "", output, 10_000).text


def test_a_password_among_settings_needs_no_digit():
    text = "ENV DB_PASSWORD=correctHorseBattery\nENV API_TOKEN=made!up!word\nENV TOKEN=optional"
    assert passwords_in(text, is_settings=True) == {"correctHorseBattery", "made!up!word"}


def test_references_and_placeholders_are_no_passwords():
    code = """connect(password=password1); token = "OAUTH2_TOKEN"; a = f"Bearer {token}"
    b = f"db://al:{password}@h;Password={password};" # Bearer accessToken
    c = "postgres://postgres:postgres@h"; d = {"Authorization": "Bearer YOUR_TOKEN"}"""
    settings = "token: ${{ secrets.S3_TOKEN }}\nENV API_TOKEN=$S3_TOKEN\nmax_token: 10000000"
    assert masked(code, passwords_in(code, is_settings=False)) == code
    assert masked(settings, passwords_in(settings, is_settings=True)) == settings


@needs_sandbox
def test_a_broad_glob_leaves_secret_files_out_of_a_migration_and_a_path_takes_one_in(solve):
    repo = repository({"a.json": '{"user": 1}', "credentials.json": SECRETS["credentials.json"]})

    def worker(call):
        return patch(edit('"user"', '"login"', call.last.partition("--- ")[2].split()[0]))

    job = {"test": "true", "settings": ONE}
    output = solve(repo, worker, each="*.json", **job)
    assert (output["result"]["files"], leaks(output)) == (["a.json"], [])
    assert any("`credentials.json`" in note for note in output["assumptions"])
    kept = solve(repo, worker, each="*.json", protect=["a.json", "!credentials.json"], **job)
    assert any("Protected" in note and "`a.json`" in note for note in kept["assumptions"])
    with pytest.raises(InputError, match="hold secrets"):
        solve(repo, worker, each="cred*", **job)
    assert solve(repo, worker, each="credentials.json", **job)["status"] == "succeeded"
    assert kept["result"]["files"] == ["credentials.json"]


def test_secrets_above_the_job_s_folder_are_masked_in_the_output(workspace):
    fill("repo", {".env": SECRETS[".env"]})
    own = workspace({"app/calc.py": CALC}, folder="app")
    assert (
        "MADEUP" not in own.workspace.overview(None, None, "", "It is MADEUP-env-12345.", 1000).text
    )


def test_secret_files_are_told_from_ordinary_ones_by_name():
    secret = """.env a/.env.local .ENV.Production prod.env .envrc .env.bak .env~ id_ed25519 a/id_rsa
        deploy_rsa tls.key key.pem a.p12 .npmrc .pypirc .netrc .pgpass .git-credentials token.json
        .aws/credentials .ssh/config .kube/config .docker/config.json secrets.yaml secrets.prod.toml
        config/credentials.yml client_secret_1-a.apps.json service-account.json api_key.txt .token
        terraform.tfstate prod.tfvars secrets/db db_password.txt github_token aws-credentials.csv"""
    ordinary = """secrets.py credentials.py credentials.go token.c tokens.json secrets/__init__.py
        .env.example .env.sample example.env .env.local.template credentials.example.json env.py
        id_rsa.pub cert.pem SECRETS.md keys.json locales/auth.json password_reset.txt config.json
        secret-scan.yml secrets/CMakeLists.txt credentials.php environment.yml src/env.d.ts"""
    assert [path for path in secret.split() if not is_secret_name(path)] == []
    assert [path for path in ordinary.split() if is_secret_name(path)] == []


@pytest.mark.parametrize(
    ("path", "text", "is_secret"),
    [
        ("notes.txt", f"Bag Attributes\n{KEY}", True),
        ("cert.pem", KEY, True),
        ("project-1a2b.json", json.dumps({"private_key": KEY}), True),
        ("cluster.yaml", "users:\n- user:\n    client-key-data: MADEUP\n", True),
        ("db.yaml", "kind: Secret\ndata:\n  a: MADEUP\n", True),
        ("profiles", "[default]\naws_secret_access_key = MADEUP\n", True),
        ("chart.yaml", "kind: Secret\ndata:\n  a: {{ .Values.a }}\n", False),
        ("en.json", '{"client_secret": "The secret of your client"}', False),
        ("pem.php", "<?php $a = '-----BEGIN PRIVATE KEY-----';", False),
    ],
)
def test_secret_files_are_told_from_ordinary_ones_by_content(path, text, is_secret):
    assert is_secret_content(path, text) is is_secret


def test_only_the_very_name_names_a_file():
    for said in ("Mend .env.", "See `.env`, then go", "./.env", "It does not start. Look at .env"):
        assert is_named(".env", said)
    for said in ("*.env", ".env*", ".env.*", ".env.example", "process.env", "a/.env"):
        assert not is_named(".env", said)
    assert not is_named("credentials", "Check the credentials")
    assert is_named("credentials", "Check `credentials`")
