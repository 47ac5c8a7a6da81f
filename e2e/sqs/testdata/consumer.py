"""A consumer on boto3 with its default settings, which deletes each batch in one call.

With the argument "hangs", it does nothing more once its first batch is deleted.
"""

import os
import sys
import threading

import boto3

sqs = boto3.client("sqs")
queue = os.environ["SQS_QUEUE_URL"]
while True:
    messages = sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=2, WaitTimeSeconds=2).get("Messages")
    if messages:
        entries = [{"Id": m["MessageId"], "ReceiptHandle": m["ReceiptHandle"]} for m in messages]
        sqs.delete_message_batch(QueueUrl=queue, Entries=entries)
        if "hangs" in sys.argv:
            threading.Event().wait()
