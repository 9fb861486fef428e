"""No secret reaches a model unless the user names its file. Every secret here is made up."""

import json
from pathlib import Path

import pytest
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
from tachava.domains.code.secret_files import is_named, is_secret_content, is_secret_name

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


def test_a_secret_file_cannot_be_read_edited_replaced_or_made(bench):
    own = bench(with_secrets())
    for path in [*SECRETS, "./.env", ".env.local"]:
        for action in (f"read(path={path!r})", edit("A", "B", path), write(path, "x")):
            assert "only if the task names it" in own.refusal(action)
    for link in ("settings.txt", ".env.production"):
        assert "is a link" in own.refusal(f"read(path={link!r})")


def test_a_secret_in_ordinary_source_is_masked_and_the_rest_can_be_edited(bench):
    text = f'KEY = """{KEY}"""\nTOKEN = "{TOKEN}"\nDEFAULT = "MADEUP-env-12345"\nlimit = 1\n'
    own = bench(with_secrets({"secrets.py": text, ".env.example": "API_KEY=yours\n"}))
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
    assert "would change a secret" in own.refusal(edit("E", "x", "secrets.py"), "secrets.py")


def test_a_file_that_the_user_names_is_open_and_the_others_stay_shut(bench):
    own = bench(with_secrets(), "Mend credentials.json and id_rsa, but don't touch .env")
    found = own.look("search(text='madeup')").splitlines()[1:]
    assert [line.partition(":")[0] for line in found] == ["credentials.json", "deploy/id_rsa"]
    assert b'"login"' in own.bytes_after(edit('"user"', '"login"', "credentials.json"))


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


def test_secrets_above_the_job_s_folder_are_masked_in_the_output(bench):
    fill("repo", {".env": SECRETS[".env"]})
    own = bench({"app/calc.py": CALC}, folder="app")
    assert "MADEUP" not in own.bench.shown(None, None, "", "It is MADEUP-env-12345.", 1000)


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
    for said in ("*.env", ".env*", ".env.*", ".env.example", "process.env", "a/.env", "Skip .env"):
        assert not is_named(".env", said)
    assert not is_named("credentials", "Check the credentials")
    assert is_named("credentials", "Check `credentials`")
