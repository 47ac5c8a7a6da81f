#!/bin/sh
# Fails unless each order was charged exactly once.
touch "$SKEWPROXY_RUN_DIR/charges"
status=0
while read -r order; do
  charges=$(grep -cx "$order" "$SKEWPROXY_RUN_DIR/charges")
  if [ "$charges" != 1 ]; then
    echo "$order was charged $charges times"
    status=1
  fi
done <"$SKEWPROXY_IDS"
exit $status
