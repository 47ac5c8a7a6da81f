family: rabbitmq
command: python -m celery --app tasks worker --loglevel info
env:
  CELERY_BROKER_URL: ${AMQP_URL}
  DATABASE: ${SKEWPROXY_RUN_DIR}/receipts.db
# Only Celery knows how to write its messages, so its own producer sends them.
feed: python enqueue.py < "$SKEWPROXY_IDS"
verify: python check.py < "$SKEWPROXY_IDS"
