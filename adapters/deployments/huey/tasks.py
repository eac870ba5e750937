import os
from urllib.request import urlopen

from huey import RedisHuey

huey = RedisHuey("jobs", url=os.environ["QUEUESPEC_STORE_URL"])


@huey.task(retries=2)
def work(job):
    if urlopen(f"{os.environ['QUEUESPEC_GATE_URL']}/{job}", data=b"").read() != b"ok":
        raise RuntimeError(f"{job} failed")
