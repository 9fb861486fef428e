domain: week:Week
options:
  budget: 45
  free: [Mon evening, Wed morning, Wed evening, Sat morning]
  wishes:    # when each is on offer, and what it costs then
    swim: {Mon evening: 9, Wed morning: 5, Fri evening: 5}
    cinema: {Mon evening: 8, Wed evening: 14, Sat evening: 12}
    pottery: {Wed evening: 20, Sat morning: 30}
    market: {Wed morning: 15, Sat morning: 10}
