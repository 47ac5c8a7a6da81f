"""Asks for a receipt for each order id on standard input."""

import sys

from tasks import send_receipt

for line in sys.stdin:
    send_receipt.delay(line.strip())
