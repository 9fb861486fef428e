"""A customer-service agent whose changes to bookings must pass checks written from its policy.

Usage: python examples/airline_guard.py [MODEL]

Each check is a function of a call's arguments and the conversation. It returns None, or the reason
why the call may not run, which the agent is then told. These checks read what the agent has looked
up, so they also make it look before it acts. Yours can query your own database instead.
What takes reading, such as whether the customer has said yes, is left to the guard's judges.
"""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from langchain.agents import create_agent
from langchain_core.messages import BaseMessage, ToolMessage

from tachava import DeliberationMiddleware, Illegal

NOW = datetime(2024, 5, 15, 15)
POLICY = f"""\
You serve the customers of an airline. It is now {NOW}.
- Look a booking up, tell the customer what will change, and wait for a yes before you change it.
- A trip that has begun cannot be cancelled. Any other can be within a day of booking, in business \
class, or if it is insured and the reason is health or weather.
- Basic economy tickets keep their flights. No change moves a trip's origin or destination.
- Bags can be added and never removed. A passenger has one free bag for each cabin above basic \
economy, one more as a silver member and two more as a gold member, and at most three.
- A booking has at most five passengers, and is paid from the customer's profile, with at most one \
certificate, one credit card and three gift cards. A change cannot be paid with a certificate.
- A member, or a customer who is insured or in business class, may get a certificate on request: \
100 a passenger for a cancelled flight, or 50 for a delayed one."""

Args, Messages = dict[str, Any], Sequence[BaseMessage]
CABINS, MEMBERSHIPS = ("basic_economy", "economy", "business"), ("regular", "silver", "gold")
MOST_PAYMENTS = {"certificate": 1, "credit_card": 1, "gift_card": 3}


def looked_up(messages: Messages) -> list[Args]:
    """The records that tools have returned, also those inside others, newest first."""
    records: list[Args] = []
    for message in messages:
        with suppress(ValueError):
            if isinstance(message, ToolMessage):
                json.loads(message.text, object_hook=lambda own: records.append(own) or own)
    return records[::-1]


def booking(args: Args, messages: Messages) -> Args:
    for record in looked_up(messages):
        if record.get("reservation_id") == args["reservation_id"]:
            return record
    raise Illegal("Look the booking up first.")


def profile(messages: Messages) -> Args | None:
    return next((record for record in looked_up(messages) if "membership" in record), None)


def may_cancel(args: Args, messages: Messages) -> str | None:
    trip = booking(args, messages)
    if min(flight["date"] for flight in trip["flights"]) < NOW.date().isoformat():
        return "The trip has begun, so only a human agent can help."
    is_new = NOW - datetime.fromisoformat(trip["created_at"]) <= timedelta(days=1)
    if not (is_new or trip["cabin"] == "business" or trip["insurance"] == "yes"):
        return "An economy ticket that is over a day old needs insurance to be cancelled."
    return None


def may_change_flights(args: Args, messages: Messages) -> str | None:
    trip = booking(args, messages)
    old, new = ([(f["flight_number"], f["date"]) for f in own["flights"]] for own in (trip, args))
    if old != new and trip["cabin"] == args["cabin"] == "basic_economy":
        return "A basic economy ticket keeps its flights."
    if args["payment_id"].startswith("certificate"):
        return "A change is paid with a gift card or a credit card."
    known = {own.get("flight_number"): own for own in looked_up(messages) if "origin" in own}
    if all(number in known for number, _ in new):
        stops = [known[new[0][0]]["origin"], *(known[number]["destination"] for number, _ in new)]
        end = trip["origin" if trip["flight_type"] == "round_trip" else "destination"]
        if (stops[0], stops[-1]) != (trip["origin"], end) or trip["destination"] not in stops:
            return "A change keeps the origin, the destination and the kind of trip."
    return None


def bags_add_up(args: Args, messages: Messages) -> str | None:
    trip = booking(args, messages) if "reservation_id" in args else args
    if args["total_baggages"] < trip["total_baggages"]:
        return "Bags cannot be removed."
    if customer := profile(messages):
        each = min(3, CABINS.index(trip["cabin"]) + MEMBERSHIPS.index(customer["membership"]))
        paid = max(0, args["total_baggages"] - each * len(trip["passengers"]))
        if args["nonfree_baggages"] != paid:
            return f"Each passenger has {each} free bags, so {paid} are to be paid for."
    return None


def may_book(args: Args, messages: Messages) -> str | None:
    if len(args["passengers"]) > 5:
        return "A booking has at most five passengers."
    methods = [payment["payment_id"] for payment in args["payment_methods"]]
    for kind, count in Counter(method.rpartition("_")[0] for method in methods).items():
        if count > MOST_PAYMENTS.get(kind, 0):
            return f"At most {MOST_PAYMENTS.get(kind, 0)} of the kind {kind} may be used."
    if (customer := profile(messages)) and {*methods} - {*customer["payment_methods"]}:
        return "Every payment method must be in the customer's profile."
    return None


def may_compensate(args: Args, messages: Messages) -> str | None:
    trips = [record for record in looked_up(messages) if "passengers" in record]
    is_member = (profile(messages) or {}).get("membership") in MEMBERSHIPS[1:]
    covered = [t for t in trips if is_member or t["insurance"] == "yes" or t["cabin"] == "business"]
    if not covered:
        return "Look the booking up. It must be a member's, insured or in business class."
    if all(args["amount"] / len(trip["passengers"]) not in (50, 100) for trip in covered):
        return "The amount is 50 or 100 for each passenger of the booking."
    return None


CHECKS = {
    "book_reservation": [may_book, bags_add_up],
    "cancel_reservation": may_cancel,
    "update_reservation_flights": may_change_flights,
    "update_reservation_baggages": bags_add_up,
    "send_certificate": may_compensate,
}

BOOKINGS = {
    "QX41PB": {
        "reservation_id": "QX41PB",
        "cabin": "economy",
        "flights": [{"flight_number": "TA210", "date": "2024-05-28"}],
        "passengers": ["Passenger 1"],
        "created_at": "2024-05-02T09:30:00",
        "insurance": "no",
        "total_baggages": 1,
    }
}


def get_reservation_details(reservation_id: str) -> Args:
    """Look a booking up."""
    return BOOKINGS.get(reservation_id, {"error": "There is no such booking."})


def cancel_reservation(reservation_id: str) -> Args:
    """Cancel a whole trip, and refund it."""
    return BOOKINGS.pop(reservation_id) | {"status": "cancelled"}


def update_reservation_baggages(
    reservation_id: str, total_baggages: int, nonfree_baggages: int
) -> Args:
    """Set the number of checked bags, and how many of them the customer pays for."""
    BOOKINGS[reservation_id] |= {
        "total_baggages": total_baggages,
        "nonfree_baggages": nonfree_baggages,
    }
    return BOOKINGS[reservation_id]


def airline_agent(model: Any, judge: Any) -> Any:
    """An agent with three of the airline's tools. The guard holds the two that change things."""
    guarded = [cancel_reservation, update_reservation_baggages]
    policy = {tool.__name__: {"require": CHECKS[tool.__name__]} for tool in guarded}
    guard = DeliberationMiddleware(judge, tools=guarded, policy=policy)
    tools = [get_reservation_details, *guarded]
    return create_agent(model, tools, system_prompt=POLICY, middleware=[guard])


if __name__ == "__main__":
    name = sys.argv[1] if len(sys.argv) > 1 else "google_genai:gemini-3.5-flash-lite"
    asked = "My plans have changed. Yes, I am sure: cancel booking QX41PB now."
    for message in airline_agent(name, name).invoke({"messages": [("user", asked)]})["messages"]:
        print(f"{message.type}: {message.text or message.tool_calls}")
