task: "Add it up: `total = total + row['amount']; large = row['amount'] > 5`"
for_each: rows.csv
outputs: {large: bool}
state: {total: 0}
