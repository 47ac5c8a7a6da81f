"""A consumer on the Python SDK, with every setting at its default."""

import os
import time

from azure.core.exceptions import AzureError
from azure.storage.queue import QueueClient

queue = QueueClient.from_connection_string(os.environ["AZURE_STORAGE_CONNECTION_STRING"], os.environ["SKEWPROXY_ENTITY"])
while True:
    try:
        for message in queue.receive_messages():
            print("handled", message.content, flush=True)
            queue.delete_message(message)
    except AzureError as error:
        print("failed:", type(error).__name__, flush=True)
    time.sleep(1)
