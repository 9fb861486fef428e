# The tickets are invented, and model-labelled. This shop sends damaged goods to returns,
# even where the customer asks for money back.
task: Route the support ticket to a team.
for_each: tickets.csv
use: [message]
outputs:
  team:
    billing: Invoices, charges and payments
    tech: Logins, the app and the website
    returns: Goods that go back
labels: {team: Checked team}
independent: true
on_unresolved: flag
