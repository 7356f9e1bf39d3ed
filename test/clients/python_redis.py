"""Does one job with redis-py and prints what it saw as JSON. Arguments: job, port, password."""
import json
import sys

import redis

job, port, password = sys.argv[1:]


def connect(**options):
    return redis.Redis(host="127.0.0.1", port=int(port), **options)


def failure_of(action):
    try:
        action()
    except redis.RedisError as error:
        return type(error).__name__


def types():
    client = connect()
    every_byte = bytes(range(256))
    client.set(every_byte, every_byte, ex=1000)
    client.hset("user", mapping={"name": "Ada", "visits": 1})
    client.rpush("jobs", "a", "b", "c")
    client.sadd("tags", "x", "y")
    client.zadd("board", {"ann": 1.5, "bob": 2})
    return {
        "bytesKept": client.get(every_byte) == every_byte,
        "visits": client.hincrbyfloat("user", "visits", 0.5),
        "jobs": client.lrange("jobs", 1, -1),
        "tags": sorted(client.smembers("tags")),
        "board": client.zrevrange("board", 0, -1, withscores=True),
        "keys": client.info()["db0"]["keys"],
        "database": client.client_info()["db"],
    }


def pipeline():
    client = connect()
    batch = client.pipeline(transaction=False)
    for index in range(5000):
        batch.incr(f"key:{index}")
    return {"sum": sum(batch.execute()), "scanned": len(set(client.scan_iter("key:*", count=100)))}


def transaction():
    client = connect()
    replies = client.pipeline().set("n", 1).incr("n").execute()
    with client.pipeline() as watcher:
        watcher.watch("n")
        client.incr("n")
        watcher.multi()
        watcher.set("n", 0)
        return {"replies": replies, "conflict": failure_of(watcher.execute), "n": client.get("n")}


def pubsub():
    client = connect()
    subscriber = client.pubsub()
    subscriber.psubscribe("n*")
    subscriber.get_message(timeout=10)
    return {"receivers": client.publish("news", "hello"), "message": subscriber.get_message(timeout=10)}


def errors():
    client = connect()
    client.set("text", "x")
    return [failure_of(lambda: client.lpush("text", "a")), client.ping()]


def login():
    return [failure_of(connect().ping), failure_of(connect(password="wrong").ping) is not None, connect(password=password).ping()]


print(json.dumps(globals()[job](), default=bytes.decode))
