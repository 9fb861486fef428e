# tachava run -f examples/ledger.yaml
task: Apply each entry to the ledger.
state: {balance: 0}
steps:
  - Add 250 to the balance
  - Subtract 19.99 from the balance
  - {do: Subtract 30.01 from the balance, check: balance == 200}
  - Halve the balance
invariants: [balance >= 0]
goal: balance == 100
