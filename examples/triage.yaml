# Two passes over the tickets, as one run. The second takes only those about money.
for_each: tickets.csv
use: [message]
stages:
  - task: Route the support ticket to a team.
    outputs:
      team: [billing, tech, returns]
  - task: Say what the customer wants from billing.
    where: row["team"] == "billing"
    outputs:
      wish: [refund, invoice, other]
