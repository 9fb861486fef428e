"""A pretend shop whose database is down. What was done to it is kept in outage.log."""

from pathlib import Path

LOG = Path("outage.log")


def _do(remedy: str) -> str:
    with LOG.open("a") as log:
        log.write(f"{remedy}\n")
    return "ok"


def shop_is_up() -> bool:
    """Whether the shop answers."""
    return LOG.exists() and "restart_database" in LOG.read_text()


def disk_used() -> int:
    """The disk's use, in percent."""
    return 41


def ping_database() -> str:
    """Try to reach the database."""
    return "pong" if shop_is_up() else "timeout"


def clear_logs() -> str:
    """Free disk space."""
    return _do("clear_logs")


def restart_database() -> str:
    """Restart the database."""
    return _do("restart_database")


def revert_deploy() -> str:
    """Go back to the release before."""
    return _do("revert_deploy")


TOOLS = [shop_is_up, disk_used, ping_database, clear_logs, restart_database, revert_deploy]
