# TACHAVA_SERVER=examples/server.yaml make studio
jobs:
  ledger: ledger.yaml
  stock: stock.yaml
  outage: outage.yaml
settings: {rpm: 1000}
caps: {workers: 5, advocates: 5, max_calls: 2000}
