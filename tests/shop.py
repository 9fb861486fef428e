"""A small world for tool jobs, which logs every effect and can be told to misbehave."""

from collections import defaultdict

POLICY = {
    "order": {"effect": "read"},
    "held": {"effect": "read"},
    "label": {"effect": "idempotent"},
    "reserve": {"undo": "release(id=result['id'])"},
}


class Shop:
    names = ("order", "held", "label", "reserve", "release", "refund")

    def __init__(self):
        self.log, self.holds, self.labels, self.keys = [], {}, {}, []
        # By tool: what its next calls do instead. An exception is raised, and None is no fault.
        self.faults = defaultdict(list)

    @property
    def tools(self):
        return [getattr(self, name) for name in self.names]

    def _fault(self, tool):
        fault = self.faults[tool].pop(0) if self.faults[tool] else None
        if isinstance(fault, Exception):
            raise fault
        return fault() if callable(fault) else fault

    def order(self, customer: str):
        """The customer's open order."""
        fault = self._fault("order")
        return {"id": f"{customer[0]}-17", "total": 40} if fault is None else fault

    def held(self) -> list[str]:
        return sorted(self.holds.values())

    def label(self, box: int, text: str):
        if self._fault("label") is None:
            self.labels[box] = text
            self.log.append(f"label {box} {text}")

    def reserve(self, item: str):
        if (fault := self._fault("reserve")) is not None:
            return fault
        self.holds[number := len(self.log) + 1] = item
        self.log.append(f"reserve {item}")
        return {"id": number}

    def release(self, id: int):
        if (fault := self._fault("release")) is not None:
            return fault
        self.log.append(f"release {self.holds.pop(id)}")
        return "ok"

    def refund(self, order_id: str, amount: float, idempotency_key: str):
        self.keys.append(idempotency_key)
        if (fault := self._fault("refund")) is not None:
            return fault
        self.log.append(f"refund {order_id} {amount:g}")
        return {"status": "ok"}
