# The firms, amounts and accounts in these invoices are invented.
task: Read the invoice.
for_each: invoices
outputs:
  supplier: {type: str, description: The firm that sent it, from_text: true}
  number: {type: str, description: The invoice number, from_text: true}
  date: {type: date, description: The date of the invoice, from_text: true}
  total: {type: float, description: The amount to pay with tax, from_text: true}
  iban: {type: str | None, description: The account to pay into, from_text: true}
  covers: {type: set, of: [goods, services, shipping]}
