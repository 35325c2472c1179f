"""The application that the Celery worker and celery_test share."""

import os
import time

from celery import Celery, Task

app = Celery("tasks", broker=os.environ["AMQP_URL"], backend="rpc://")
app.conf.task_acks_late = True


@app.task
def add(*terms: int) -> int:
    return sum(terms)


@app.task
def now() -> float:
    return time.time()


@app.task(bind=True, max_retries=3, default_retry_delay=0.1)
def fail_at_first(task: Task, failures: int) -> int:
    retries: int = task.request.retries
    if retries < failures:
        raise task.retry(exc=ConnectionError("still failing"))
    return retries
