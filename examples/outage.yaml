# The shop is down for one of three reasons. No remedy is allowed until probes make its cause likely.
task: The shop is down. Find the cause, and apply its remedy.
goal: shop_is_up()
tools:
  python: ["outage_tools:TOOLS"]
  policy:
    shop_is_up: {effect: read}
    disk_used: {effect: read}
    ping_database: {effect: read}
    clear_logs: {effect: idempotent}
    restart_database: {effect: idempotent}
    revert_deploy: {effect: idempotent}
beliefs:
  hypotheses: {bad_deploy: 0.5, disk_full: 0.3, database_down: 0.2}
  probes:
    disk_used:
      result > 95: {disk_full: 0.98, otherwise: 0.02}
    ping_database:
      result == 'timeout': {database_down: 0.98, disk_full: estimate, bad_deploy: 0.02}
  remedies: {clear_logs: disk_full, restart_database: database_down, revert_deploy: bad_deploy}
  risk: 0.1
