# Extracts fields from free text. The rows do not depend on each other, so they run at once.
task: Read the customer's enquiry.
for_each: enquiries.jsonl
outputs:
  product: [chair, desk, lamp]
  quantity: int
  city: str
  urgent: bool
invariants:
  - city in row["text"]
independent: true
on_unresolved: flag
