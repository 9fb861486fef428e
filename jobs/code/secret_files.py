"""Tells which files hold secrets, whether the user has named one, and what to mask in it."""

import fnmatch
import posixpath
import re
from collections.abc import Iterator

from .redaction import Span

# Globs for the end of a path, in lower case. Each of these is secret whatever it holds.
_NAMES = """
    .env .env.* .env-* .env_* *.env .envrc .envrc.* .flaskenv .dev.vars .dev.vars.* .renviron
    id_rsa* id_dsa* id_ecdsa* id_ed25519* *_rsa *_dsa *_ecdsa *_ed25519 ssh_host_*_key
    *.key *.pem *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx *.keytab *.ovpn secring.*
    .netrc _netrc .pgpass pgpass.conf .pg_service.conf .my.cnf .mylogin.cnf .htpasswd htpasswd
    .npmrc .pypirc .git-credentials .dockercfg .dockerconfigjson .s3cfg .boto .databrickscfg
    .vault-token .vault_pass* .vault-pass* .terraformrc terraform.rc .sentryclirc .authinfo
    *.tfstate *.tfstate.* *.tfvars *.tfvars.json *.publishsettings kubeconfig *.kubeconfig
    kaggle.json rclone.conf wp-config.php local.settings.json keystore.properties
    key.properties .kube/config .docker/config.json gh/hosts.yml .m2/settings.xml .config/hub
    *.secret *.secrets *.token *.credentials *.password
"""
# Words that make a file secret if it is data, so `secrets.yaml` is and `secrets.py` is not.
_WORD = re.compile(
    r"(?:.*[._-])?(?:credentials?|creds|secrets?|api[_-]?keys?|private[_-]?key|"
    r"(?:access|auth|api|refresh)[_-]?tokens?)(?:[_-](?:prod\w*|dev|local|staging|\d.*))?(?:\..*)?"
    r"|\.?(?:token|passwords?)(?:\.\w+)?|.*[._-](?:token|passwords?|passwd)(?:\.txt)?"
    r"|.*(?:service[_-]?account(?:[_-]?key)?|-adminsdk-.*)\.json"
)
_DATA = re.compile(
    r"\.?[^.]*|.*\.(?:json|ya?ml|toml|ini|cfg|conf|config|properties|txt|xml|csv|pickle|plist|"
    r"local|dev|prod|production|bak|old|orig)"
)
_SETTINGS = r".*\.(?:json|ya?ml|toml|ini|cfg|cnf|conf|config|properties|xml|tf|tfvars|hcl)"
# Scripts and build files set variables too, and need no quotation marks around a value.
_CONFIGURATION = re.compile(
    rf"{_SETTINGS}|.*\.(?:jsonc|sh|bash|zsh|fish|ps1|bat|cmd|mk|service|http)|\.\w+rc|\.\w*profile"
    r"|(?:.*\.)?(?:docker|container|make|just|proc|earth)file(?:[.-].*)?|crontab"
)
# The secret files that consist of names and values. Any other may be nothing but a secret.
_NAMED_VALUES = re.compile(
    rf"{_SETTINGS}|.*\.env|\.(?:env|envrc|dev\.vars)(?:[._-].*)?"
    r"|\.(?:flaskenv|renviron|npmrc|pypirc)|credentials"
)
_FOLDERS = {".ssh", ".gnupg", ".aws", ".azure", ".gcloud", "secrets", ".secrets"}
_NAMED = re.compile("|".join(fnmatch.translate(f"*/{name}") for name in _NAMES.split()))
_TEMPLATE = re.compile(
    r"(?:^|[._-])(?:examples?|samples?|template|tmpl|tpl|dist|defaults|schema|j2)(?:$|[._-])"
)
_PUBLIC = re.compile(
    r".*\.(?:pub|md|rst|py|pyi|[cm]?[jt]sx?|rb|go|rs|java|kt|c|h|cc|cpp|cs)"
    r"|(?:cmakelists|requirements)\.txt|makefile|dockerfile|package\.json|\.git(?:ignore|keep)"
    r"|(?:.*[._-])?(?:ca|cacert|certs?|certificate|chain|fullchain|pub|public)\.pem"
)

#: Every file that `is_secret_content` takes holds one of these.
CONTENT_CLUES = (
    *("PRIVATE KEY", "PuTTY-User-Key-File", "AGE-SECRET-KEY-", "client-key-data"),
    *("aws_secret_access_key", '"private_key"', '"refresh_token"', '"client_secret"'),
    *("kind: Secret", '"auths"', '"http-basic"', '"github-oauth"'),
)
_CONTENT = re.compile(
    # A key in source code has quotation marks around it, and is masked where it stands.
    r"""\A[^"'`]*^(?:-----BEGIN [A-Z0-9 ]*PRIVATE KEY|---- BEGIN SSH2 [A-Z ]*PRIVATE KEY)"""
    r"|\APuTTY-User-Key-File|\A(?:#.*\n)*AGE-SECRET-KEY-1"
    r"|\A\s*\[[\w -]+\]\s*$(?s:.*)^aws_secret_access_key *= *\S",
    re.MULTILINE,
)
_JSON_CONTENT = re.compile(
    r'"(?:private_key|refresh_token|client_secret)"\s*:\s*"(?:-----BEGIN|[^"\s]{16})'
    r'|\A\s*\{\s*"(?:auths|http-basic|github-oauth)"\s*:'  # Docker's and Composer's
)
_YAML_CONTENT = re.compile(r"^\s*client-key-data: *\S|^kind: Secret\s*$", re.MULTILINE)

# Words with few digits, which a token that serves as a key in a mapping is not.
_NAME_WORD = r"(?:[A-Z]{1,16}+|[A-Z]?[a-z]{1,16}+(?:[A-Z][a-z]{1,16}+)*+)\d{0,2}+"
_NAME = rf"_?{_NAME_WORD}(?:[_.-]{{1,2}}{_NAME_WORD})*+"
_STRING = r"""(?s:"{3}.*?"{3}|'{3}.*?'{3}|"(?:[^"\\]|\\.)*+"|'[^']*+'|`[^`]*+`|["'`].*)"""
_JSON_PIECE = re.compile(
    rf'[\s{{}}\[\],:]+|"(?P<name>{_NAME})"\s*:\s*(?P<value>{_STRING}|[^\s{{}}\[\],]*)'
    rf"|(?P<other>{_STRING}|[^\s{{}}\[\],]+)"
)
_LINE_PIECE = re.compile(
    rf"\s*\n|[ \t]*(?:\[{_NAME}\]|---|[{{}}\[\]],?)[ \t]*$"
    rf"|(?P<indent>[ \t]*(?:- +)?)(?:export +)?(?P<name>{_NAME})(?:[ \t]*=(?!=)|:(?=\s))[ \t]*"
    # A value goes on in a PEM block, a here-document or quotation marks, or after a backslash.
    r"(?P<value>-----BEGIN(?s:.*?)(?:-----END.*|\Z)|<<-?(?P<end>\w+)(?s:.*?)(?:^\s*(?P=end)$|\Z)"
    rf"|(?:{_STRING}|(?=\S))(?:\\\n|.)*(?:\n+(?P=indent)[ \t]+\S.*)*|)"
    r"|[ \t]*(?P<other>-----BEGIN(?s:.*?)(?:-----END.*|\Z)|#.*"
    rf"|(?:(?<=[=: ]){_STRING}|.)+)",
    re.MULTILINE,
)
_SENSITIVE = re.compile(r"(?i)pass|pw|secret|token|key|credential|salt|pin(?![a-z])|seed")
_HARMLESS = re.compile(
    r"(?i)|[01]|true|false|yes|no|on|off|null|none|debug|info|warn(?:ing)?|error|trace|utf-?8"
    r"|dev(?:elopment)?|prod(?:uction)?|staging|test(?:ing)?|local"
    r"|(?:https?://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::\d{1,5})?/?"
)
# Under any other name, a number may be a PIN or an account.
_QUANTITY = re.compile(
    r"(?:^|[_.-]|(?=[A-Z][a-z]))(?i:port|timeout|size|count|workers|threads|retries|ttl|seconds"
    r"|minutes|ms|limit|interval|delay|version|connections|concurrency|max|min)(?![a-z])"
)
_SCALAR = re.compile(r"""(["']?)(\S{0,40}?)\1(?:[ \t]++(#.*))?[ \t]*+""")


def is_secret_name(path: str) -> bool:
    *folders, name = path.lower().removesuffix("~").split("/")
    if _TEMPLATE.search(name) or _PUBLIC.fullmatch(name):
        return False
    if _NAMED.match("/".join(["", *folders[-1:], name])):
        return True
    is_suspect = _WORD.fullmatch(name) or not _FOLDERS.isdisjoint(folders)
    return bool(is_suspect and _DATA.fullmatch(name))


def is_configuration(path: str) -> bool:
    """Whether it is a file of settings, among which may be a password."""
    name = posixpath.basename(path).lower()
    return bool(_CONFIGURATION.fullmatch(name) and not _TEMPLATE.search(name))


def has_named_values(path: str) -> bool:
    """Whether a secret file has anything to show once its values are masked."""
    return bool(_NAMED_VALUES.fullmatch(posixpath.basename(path).lower()))


def is_secret_content(path: str, text: str) -> bool:
    """Whether the file is a key or a tool's credentials, under whatever name."""
    if not any(clue in text for clue in CONTENT_CLUES):
        return False
    name = posixpath.basename(path).lower()
    if (_PUBLIC.fullmatch(name) and not name.endswith(".pem")) or _TEMPLATE.search(name):
        return False
    if name.endswith(".json"):
        return bool(_JSON_CONTENT.search(text))
    is_yaml = name.endswith((".yaml", ".yml", ".conf")) or "." not in name
    is_filled_in = "{{" not in text  # as a Helm template is not
    return bool(_CONTENT.search(text) or (is_yaml and is_filled_in and _YAML_CONTENT.search(text)))


def is_named(name: str, said: str) -> bool:
    """Whether the user's words hold this very name.

    It does not count within a glob or a longer name. A name that is also an ordinary word counts
    only in quotation marks, or after `./`.
    """
    if name not in said:
        return False
    start = r"(?<![\w./*?\]-])(?:\./)?" if re.search(r"[./_]", name) else r"""(?:\./|[`'"])"""
    return bool(re.search(rf"{start}{re.escape(name)}(?![\w/*\[-]|[.?][\w*\[?{{])", said))


def _is_harmless(name: str, value: str) -> bool:
    if _SENSITIVE.search(name):
        return not value
    is_quantity = _QUANTITY.search(name) and re.fullmatch(r"[\d.]{1,7}[A-Za-z]{0,2}", value)
    return bool(is_quantity or _HARMLESS.fullmatch(value))


def spans_in(text: str) -> Iterator[Span]:
    """The spans to mask in a secret file of names and values, such as `.env`.

    Everything is masked that is not plainly a name, punctuation or a harmless value. That includes
    comments, which often hold an old password.
    """
    is_json = text.lstrip().startswith("{")
    for piece in (_JSON_PIECE if is_json else _LINE_PIECE).finditer(text):
        if piece["other"]:
            yield piece.span("other")
        elif piece["value"]:
            scalar = _SCALAR.fullmatch(text, *piece.span("value"))
            if not (scalar and _is_harmless(piece["name"], scalar[2])):
                yield piece.span("value")
            elif scalar[3]:
                yield scalar.span(3)
