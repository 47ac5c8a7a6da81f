"""Uses Azure tables through the Python SDK, and writes the results to a file.

Usage: workload.py everything|faults FILE. The results leave out what differs from run to run.
"""

import os
import sys
from datetime import datetime, timedelta, timezone

from azure.core import MatchConditions
from azure.core.exceptions import HttpResponseError
from azure.data.tables import TableAccessPolicy, TableServiceClient, UpdateMode

KEYS = [("", ""), ("", "row"), ("it's", "''quoted'' \"twice\""), ("é 世界", "a),RowKey='b+c&d=%20")]
SECRET = "a secret value"

service = TableServiceClient.from_connection_string(os.environ["AZURE_STORAGE_CONNECTION_STRING"])
table = service.get_table_client("Orders")
journal = open(sys.argv[2], "w", encoding="utf-8", buffering=1)


def step(name, call, show=lambda result: "ok"):
    try:
        result = call()
    except HttpResponseError as error:
        code = getattr(error, "error_code", None) or error.response.headers["x-ms-error-code"]
        part = [error.index] if hasattr(error, "index") else []
        print(name, "refused", error.status_code, getattr(code, "value", code), *part, file=journal)
        return None
    print(name, show(result), file=journal)
    return result


def row(key, **columns):
    return {"PartitionKey": key[0], "RowKey": key[1], **columns}


def if_unchanged(written):
    return {"etag": written["etag"], "match_condition": MatchConditions.IfNotModified}


def use_row(key):
    first = step("insert", lambda: table.create_entity(row(key, Text=SECRET)))
    step("insert again", lambda: table.create_entity(row(key)))
    second = step("merge", lambda: table.update_entity(row(key, Count=1), UpdateMode.MERGE, **if_unchanged(first)))
    step("get", lambda: table.get_entity(*key), dict)
    step("stale replace", lambda: table.update_entity(row(key), UpdateMode.REPLACE, **if_unchanged(first)))
    step("replace", lambda: table.update_entity(row(key, Count=2), UpdateMode.REPLACE, **if_unchanged(second)))
    step("stale delete", lambda: table.delete_entity(*key, **if_unchanged(second)))
    step("delete", lambda: table.delete_entity(*key))
    step("get deleted", lambda: table.get_entity(*key), dict)
    step("upsert by replace", lambda: table.upsert_entity(row(key, Owner="a"), UpdateMode.REPLACE))
    step("upsert by merge", lambda: table.upsert_entity(row(key, Ends=datetime(2030, 1, 1, tzinfo=timezone.utc)), UpdateMode.MERGE))


def use_batches(key):
    def near(suffix, **columns):
        return row((key[0], key[1] + suffix), **columns)

    step("batch", lambda: table.submit_transaction([("create", near("1")), ("upsert", near("2", Text=SECRET))]), len)
    step("failed batch", lambda: table.submit_transaction([("create", near("3")), ("create", near("1"))]), len)
    changes = [("update", near("1", Count=1), {"mode": UpdateMode.REPLACE}), ("delete", near("2"))]
    step("mixed batch", lambda: table.submit_transaction(changes), len)


def everything():
    step("create table", lambda: service.create_table("Orders"))
    step("create table again", lambda: service.create_table("Orders"))
    step("list tables", lambda: [t.name for t in service.query_tables("TableName eq 'Orders'")], str)
    policy = TableAccessPolicy(permission="r", start=datetime.now(timezone.utc), expiry=datetime.now(timezone.utc) + timedelta(hours=1))
    step("set ACL", lambda: table.set_table_access_policy({"reader": policy}))
    step("get ACL", table.get_table_access_policy, list)
    step("set properties", lambda: service.set_service_properties(cors=[]))
    step("get properties", service.get_service_properties, sorted)
    step("get statistics", lambda: service.get_service_stats(retry_total=0))
    for key in KEYS:
        use_row(key)
        use_batches(key)
    step("query in pages", lambda: [dict(r) for r in table.list_entities(results_per_page=3)], str)
    step("filter", lambda: [dict(r) for r in table.query_entities("PartitionKey eq @k", parameters={"k": "it's"}, select="RowKey")], str)
    step("delete table", table.delete_table)
    step("query no table", lambda: list(table.list_entities()))


def faults():
    service.create_table("Orders")
    for name in ["refused", "faked"]:
        step(name + " insert", lambda: table.create_entity(row(("p", name))), lambda written: written["etag"][:11])
        step(name + " batch", lambda: table.submit_transaction([("create", row(("b", name))), ("upsert", row(("b", "other")))]), len)
    step("throttled insert", lambda: table.create_entity(row(("p", "throttled"))))
    step("dropped delete", lambda: table.delete_entity("p", "throttled"))
    stored = step("skewed query", lambda: list(table.list_entities()), lambda rows: [r["RowKey"] for r in rows])[0]
    print("hours ahead", round((stored.metadata["timestamp"] - datetime.now(timezone.utc)) / timedelta(hours=1)), file=journal)
    step("late replace", lambda: table.update_entity(stored, UpdateMode.REPLACE, **if_unchanged(stored.metadata)))


{"everything": everything, "faults": faults}[sys.argv[1]]()
