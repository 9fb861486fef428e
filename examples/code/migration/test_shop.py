import unittest

from new import EVENTS
from shop import basket, invoice, parcel, payment, refund, review, stock, voucher


class Logging(unittest.TestCase):
    def logs_once(self, function):
        EVENTS.clear()
        self.assertEqual(function(3), 3)
        self.assertEqual([level for level, _ in EVENTS], ["info"])

    def test_basket(self):
        self.logs_once(basket.add)

    def test_invoice(self):
        self.logs_once(invoice.send)

    def test_parcel(self):
        self.logs_once(parcel.ship)

    def test_payment(self):
        self.logs_once(payment.take)

    def test_refund(self):
        self.logs_once(refund.grant)

    def test_review(self):
        self.logs_once(review.post)

    def test_stock(self):
        self.logs_once(stock.count)

    def test_voucher(self):
        self.logs_once(voucher.redeem)
