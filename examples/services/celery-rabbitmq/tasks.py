"""A Celery worker that writes a receipt for each order."""

import os
import sqlite3
import time
from contextlib import closing

from celery import Celery

app = Celery("tasks")  # Celery itself reads CELERY_BROKER_URL


@app.task
def send_receipt(order_id: str) -> None:
    time.sleep(0.1)  # stands for rendering and mailing it
    with closing(sqlite3.connect(os.environ.get("DATABASE", "receipts.db"))) as db, db:
        db.execute("create table if not exists receipts (order_id text primary key)")
        db.execute("insert or ignore into receipts values (?)", (order_id,))
