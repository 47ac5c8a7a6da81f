"""Exits 1 unless each order id on standard input has a receipt."""

import os
import sqlite3
import sys

db = sqlite3.connect(os.environ["DATABASE"])
db.execute("create table if not exists receipts (order_id text primary key)")
sent = {order_id for (order_id,) in db.execute("select order_id from receipts")}
missing = [order_id for order_id in sys.stdin.read().split() if order_id not in sent]
for order_id in missing:
    print(f"{order_id} has no receipt")
sys.exit(1 if missing else 0)
