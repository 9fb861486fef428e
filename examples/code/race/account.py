import threading


class Account:
    def __init__(self, audit):
        self.balance = 0
        self.audit = audit
        self.lock = threading.Lock()

    def deposit(self, amount):
        total = self.balance + amount
        self.audit(total)
        self.balance = total
