# Categorises a bank statement, and reconciles it with the closing balance.
task: Give the transaction its category, and add its amount to the balance.
for_each: statement.csv
outputs:
  category: [income, rent, food, transport, utilities, other]
state: {balance: 310.20}
invariants:
  - (category == "income") == (row["amount"] > 0)
goal: balance == 1472.46
on_unresolved: flag
