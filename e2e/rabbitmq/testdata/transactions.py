"""Publishes three messages in a transaction. With the argument "retries", it does so again until a commit succeeds."""

import os
import sys

import pika

with pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])) as connection:
    while True:
        channel = connection.channel()
        channel.tx_select()
        for body in "m1", "m2", "m3":
            channel.basic_publish("", os.environ["SKEWPROXY_ENTITY"], body)
        try:
            channel.tx_commit()
            break
        except pika.exceptions.ChannelClosedByBroker:
            if sys.argv[1] != "retries":
                break
